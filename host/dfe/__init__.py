"""OpenDFE."""
