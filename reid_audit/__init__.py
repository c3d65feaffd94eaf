"""Audit re-identification results."""
