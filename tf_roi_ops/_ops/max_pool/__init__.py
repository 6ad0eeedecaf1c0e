"""Max pooling that remembers where each maximum was, and its inverse."""
