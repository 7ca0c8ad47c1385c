"""The rules, with no I/O. Every face decides through this package."""
