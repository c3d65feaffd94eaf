"""What differs between identities and places."""
