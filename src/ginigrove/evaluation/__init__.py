"""Turning scores and true labels into a threshold, figures with intervals, and calibration."""
