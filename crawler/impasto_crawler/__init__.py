"""Crawlers for WikiArt and for logos, which hand over folders of files, and a synthetic gallery to try them on."""
