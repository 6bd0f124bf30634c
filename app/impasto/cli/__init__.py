"""The command line.

A command reads its arguments, calls the library and prints. It imports PyTorch and Scrapy inside its body, after the
arguments are checked, so that help and mistakes appear at once.
"""
