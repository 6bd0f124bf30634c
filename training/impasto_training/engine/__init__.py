"""The loop that trains any recipe, with its batches, CUDA graphs and processes. It knows no particular network."""
