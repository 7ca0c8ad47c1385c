"""The MCP servers that toolgate starts or connects to, for the gateway and the library."""
