"""The rules as values, and the state that they give each tool."""
