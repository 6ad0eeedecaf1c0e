"""What the detectors share: backbones, readers of data sets, training, export and drawing."""
