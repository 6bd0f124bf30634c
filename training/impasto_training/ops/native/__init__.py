"""The compiled kernels as functions of tensors, without gradients, and what builds and launches them."""
