"""Rotated boxes to four corners and back. Both are made of stock ops on every back end."""
