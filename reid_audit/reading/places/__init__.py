"""What only place recognition has: coordinates, ground truth files, MSLS folders, prediction files."""
