"""Kilo, a fork of opencode 1."""
