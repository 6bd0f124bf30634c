"""The benchmark behind `impasto bench`."""
