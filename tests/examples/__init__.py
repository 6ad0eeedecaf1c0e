"""Tests of the examples' readers of data sets."""
