"""Warnings about rows that would flatter a model."""
