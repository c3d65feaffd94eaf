"""Two small experiments, and the script that draws them."""
