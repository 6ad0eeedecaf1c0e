"""Conversion between `channels_first` and `channels_last`, for the families that read maps."""
