"""Arrays to trees, and trees to probabilities and importances."""
