"""One module for each layout of pictures that users bring."""
