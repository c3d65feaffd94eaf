"""Three small experiments, and the script that draws them."""
