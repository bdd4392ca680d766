"""Trees and rows to leaves and probabilities."""
