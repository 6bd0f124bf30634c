"""Readers of the tables and names that users bring, which the crawler and the dataset share."""
