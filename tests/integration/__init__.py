"""Tests that run on every family, or on several together."""
