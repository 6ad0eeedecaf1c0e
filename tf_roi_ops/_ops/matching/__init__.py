"""Assigning anchors or proposals to targets, and drawing some of them to train on."""
