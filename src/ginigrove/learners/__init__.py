"""The members that a model is made of, and their weighted sum."""

LEARNERS = ("forest", "tree", "logistic", "boosted", "blend")
