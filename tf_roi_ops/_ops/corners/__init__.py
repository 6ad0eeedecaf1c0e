"""Rotated boxes to four corners and back. Both are made of built-in ops on every back end."""
