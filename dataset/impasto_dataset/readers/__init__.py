"""One module for each layout of pictures or labels that users bring. `inputs.open_inputs` chooses among them."""
