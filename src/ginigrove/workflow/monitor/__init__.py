"""Whether a model still fits new rows, judged without their labels."""
