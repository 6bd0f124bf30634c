"""What the page can ask for. An endpoint is a function of a model's `Workspace` and of one checked request."""
