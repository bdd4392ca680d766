"""A fitted forest as ONNX, or as scikit-learn's trees."""
