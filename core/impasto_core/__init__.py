"""The plumbing that every other package shares: errors, settings, stored folders, state and signals."""
