"""The code that compiles, links and loads the kernels."""
