"""What is measured on ranked lists. `definitions.py` holds every metric once."""
