"""The one way to fit a forest, which `RandomForestClassifier.fit` and `train` both take."""
