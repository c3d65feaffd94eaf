"""The part of `probe` that loads the evaluator and calls it, in a process of its own."""
