"""The options of a job, its labelled rows, and the ways to hold some out."""
