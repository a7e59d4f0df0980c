"""Measure detectors on labelled data."""
