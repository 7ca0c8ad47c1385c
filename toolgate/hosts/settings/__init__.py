"""Gating a host through its own settings, and a hook that it runs before each call."""
