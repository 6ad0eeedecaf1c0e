"""Tests of building and loading the libraries."""
