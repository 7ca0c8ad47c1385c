"""Codex, which is gated by its settings and a hook."""
