"""Sending rows down trees, to leaves and probabilities."""
