"""Scoring mask files: which metrics a case gets, and the summary over cases."""
