"""Comparing runs with each other, while allowing for the spread between seeds."""
