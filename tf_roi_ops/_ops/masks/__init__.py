"""Instance masks: cropped from whole images to boxes, and pasted back."""
