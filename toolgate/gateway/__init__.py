"""The MCP gateway, and the connections to servers that the library shares with it."""
