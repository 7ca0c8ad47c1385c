"""The agent hosts that toolgate can be wired into."""
