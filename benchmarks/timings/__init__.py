"""The sections of speed.py. Each takes a Workbench and yields the rows of one table."""
