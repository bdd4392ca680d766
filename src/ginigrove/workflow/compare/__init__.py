"""The forest beside other learners."""
