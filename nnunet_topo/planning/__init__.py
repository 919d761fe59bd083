"""Measuring labels, and turning an experiment into a plans file."""
