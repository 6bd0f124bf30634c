"""The commands that make and edit pictures with a trained model."""
