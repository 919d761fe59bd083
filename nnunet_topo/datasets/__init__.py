"""Mask files, and datasets that the package makes itself."""
