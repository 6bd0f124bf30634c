"""The way from latents to files: drawing, scaling and encoding. `impasto.boards` is its public face."""
