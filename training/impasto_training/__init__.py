"""Networks, kernels and the training loop."""
