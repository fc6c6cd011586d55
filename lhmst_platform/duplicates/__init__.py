"""Copies of one exposure, and the best of each."""
