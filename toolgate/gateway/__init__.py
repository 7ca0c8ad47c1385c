"""`toolgate-mcp`: the side of the gateway that faces a client."""
