"""Networks, kernels and the training loop."""

from impasto_core.cores import configure_thread_pools

# This must happen before any module of the package imports PyTorch.
configure_thread_pools()
