"""Logos: site icons, lists of picture addresses, and brand icons from a package."""
