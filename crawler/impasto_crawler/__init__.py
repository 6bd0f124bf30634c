"""Scrapy spiders, which hand over files, and a synthetic gallery to try them on."""
