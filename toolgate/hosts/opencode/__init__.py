"""opencode, which is gated by a plugin."""
