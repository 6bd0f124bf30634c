"""Sharing a model on the Hugging Face Hub: `model_card` describes it, and `push` uploads it."""
