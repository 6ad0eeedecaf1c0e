"""What the three detectors share: a backbone, readers of data sets, training and drawing."""
