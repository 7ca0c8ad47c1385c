"""Switching tools off through a host's own settings."""
