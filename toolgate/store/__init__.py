"""The files: where they are, and how they are read and safely changed."""
