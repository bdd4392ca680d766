"""A fast, exact Gini random forest, and the decision threshold to go with it."""

__version__ = "0.1.0"
