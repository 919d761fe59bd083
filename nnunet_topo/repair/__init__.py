"""Post-processing steps, and choosing them on validation cases. Nothing here imports torch."""
