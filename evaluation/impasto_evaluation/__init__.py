"""Features, distances and reports that measure a model."""
