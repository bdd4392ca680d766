"""Fitting members with scikit-learn, and weighing them. Prediction imports none of it."""
