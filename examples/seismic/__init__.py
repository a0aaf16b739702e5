"""A wave equation on a ring of boards."""
