"""Timings of tdlab beside its peers. Run `python -m benchmarks`."""
