"""What every family of ops builds on. Nothing here knows of boxes, feature maps or any one op."""
