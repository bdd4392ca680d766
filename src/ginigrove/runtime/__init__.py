"""Compile options, threads, random streams, errors and safe writing."""
