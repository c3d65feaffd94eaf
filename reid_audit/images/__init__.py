"""Measurements of image files. Paths and arrays in, arrays out."""
