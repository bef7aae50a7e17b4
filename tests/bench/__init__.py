"""Benchmarks of what the library costs. docs/performance.md explains each figure."""
