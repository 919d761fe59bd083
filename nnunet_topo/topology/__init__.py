"""Exact digital topology of binary images."""
