"""Learning a host's tools from the request that it sends to an endpoint on loopback."""
