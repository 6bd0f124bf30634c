"""Building a dataset: decoding and cleaning the pictures, encoding their labels, and reporting. Start at `stage`."""
