"""Receipts, and the lock that holds runs to their figures."""
