"""Each figure of an evaluation, with its interval."""
