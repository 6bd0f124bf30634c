"""A DVC project: its files, its settings and its history."""
