"""Frozen networks that others trained: ResNets for features, and VGG16 for LPIPS."""
