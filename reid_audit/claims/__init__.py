"""Explains a claimed figure by rescoring under known deviations from the protocol."""
