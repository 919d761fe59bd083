"""Network architectures, and their fast path on CPUs."""
