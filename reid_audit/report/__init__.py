"""The outcome of an audit as plain values, and the ways to show it."""
