"""A package for each family of ops, with the same few modules in each.

api.py       The public functions: all that another family may import.
options.py   Their options, with the defaults and the limits.
layers.py    The Keras layers.
native.py    Calls of the native ops, and their gradients.
portable.py  The same functions from TensorFlow's built-in ops.
"""
