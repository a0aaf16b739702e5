"""Tools for a kernel's author: lint, runs that look for its faults, and a model to step by hand."""
