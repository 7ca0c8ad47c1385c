"""Claude Code, which is gated by a mod: a plugin with code that runs inside it."""
