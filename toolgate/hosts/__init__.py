"""The agent hosts that toolgate can connect."""
