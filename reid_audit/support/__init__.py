"""Small helpers that know nothing about re-identification."""
