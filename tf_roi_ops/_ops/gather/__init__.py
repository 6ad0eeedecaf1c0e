"""`take`, the gather for padded batches. It is made of built-in ops on every back end."""
