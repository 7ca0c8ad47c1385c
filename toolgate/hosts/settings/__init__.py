"""The name under which the hooks that release 0.2.0 installed start toolgate."""
