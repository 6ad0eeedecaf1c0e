"""Builds, finds and loads the native libraries, and says what they can do on this machine."""
