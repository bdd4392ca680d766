"""Predictions and probabilities for new rows."""
