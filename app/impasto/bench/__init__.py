"""What `impasto bench` and `impasto doctor` measure and report. run.py lists the benchmark's parts."""
