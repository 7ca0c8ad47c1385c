"""The hosts that toolgate does not connect, and whose servers it can import."""
