"""New rows to predictions and probabilities."""
