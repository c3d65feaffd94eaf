"""What checks ask for, each piece computed lazily and once."""
