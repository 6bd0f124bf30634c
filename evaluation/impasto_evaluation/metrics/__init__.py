"""The measures of a generator."""
