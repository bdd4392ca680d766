"""Scores and true labels to a threshold, figures with intervals, and calibration."""
