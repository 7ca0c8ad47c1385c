"""Gemini CLI, which is gated by a list of excluded tools and a hook."""
