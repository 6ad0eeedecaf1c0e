"""What the families that take boxes share: formats, padding, ragged lists and overlap."""
