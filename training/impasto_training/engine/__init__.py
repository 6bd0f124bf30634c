"""The training loop, with its batches, CUDA graphs and processes."""
