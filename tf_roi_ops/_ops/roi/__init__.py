"""Pooling regions of interest from feature maps: RoIAlign, RoIPool and their variants.

The five ops differ in three independent ways. A bin holds bilinear samples or whole cells, it gives
their mean or their maximum, and channels are plain or position-sensitive.
"""
