"""The studio: a local web page over the public API."""
