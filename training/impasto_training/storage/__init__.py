"""Models and checkpoints on disk, and weights that come from elsewhere."""
