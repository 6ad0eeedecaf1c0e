"""`take`, the gather for padded batches. It is made of stock ops on every back end."""
