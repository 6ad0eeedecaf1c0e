"""Non-maximum suppression: hard and soft, for one class or many."""
