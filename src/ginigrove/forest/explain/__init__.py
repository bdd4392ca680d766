"""Importances from out-of-bag rows, and SHAP values."""
