"""`Evaluation` and `Comparison`, their warnings, and what their report shows."""
