"""One reader per array format."""
