"""The table of contexts: one call of everything public, inside each of TensorFlow's features.

calls.py     One line for each function with its layer, and for each loss.
contexts.py  The ways to surround a call, and how its results and gradients are compared.
"""
