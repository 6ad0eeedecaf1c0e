"""COCO's average precision, as a Keras callback."""
