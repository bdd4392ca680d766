"""Reasons, importances and readable trees, in the user's names and units."""
