"""Decide which tools an AI agent always gets, loads on demand or never sees."""

__version__ = "0.1.0"
