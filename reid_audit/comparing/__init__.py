"""Sets runs and papers side by side: whether their figures compare, and whether they differ."""
