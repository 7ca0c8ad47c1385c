"""MCP messages, the differences between protocol versions, and a JSON-RPC peer."""
