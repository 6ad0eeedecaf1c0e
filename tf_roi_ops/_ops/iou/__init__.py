"""Intersection over union and its variants, as a matrix or in pairs, and the loss made of it."""
