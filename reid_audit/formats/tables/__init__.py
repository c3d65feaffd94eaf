"""From one file to a table of labels."""
