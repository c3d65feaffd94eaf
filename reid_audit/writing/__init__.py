"""Everything that writes an experiment or its tables to disk."""
