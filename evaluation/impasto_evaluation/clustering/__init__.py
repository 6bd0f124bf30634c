"""Labels for pictures that have none."""
