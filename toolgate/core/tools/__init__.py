"""A tool, its definition, its names and its estimated tokens."""
