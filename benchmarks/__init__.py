"""Speed, as ratios to peers in one run. docs/reference/performance.md has the figures."""
