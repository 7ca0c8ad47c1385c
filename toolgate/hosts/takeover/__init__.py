"""Moving a host's MCP servers behind the gateway, and giving them back."""
