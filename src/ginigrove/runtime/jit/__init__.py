"""All that compiles or loads a kernel."""
