"""Watching a run while it goes on: its curves, sample grids and scores, and the observers that get them."""
