"""Fitting the members, and weighing them. Prediction imports none of it."""
