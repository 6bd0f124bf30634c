"""The dataset stage: join, label, decode, clean and report."""
