"""The version, apart from the package's own module, which imports all the others."""

__version__ = "0.2.0"
