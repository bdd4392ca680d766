"""Growing trees on arrays, and taking probabilities and importances from them."""
