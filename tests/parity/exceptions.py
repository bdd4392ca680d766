"""scikit-learn's tests that our forest is expected to fail, each with its reason."""

EXCEPTIONS = {}
