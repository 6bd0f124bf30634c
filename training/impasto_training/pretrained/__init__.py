"""Frozen networks that others trained."""
