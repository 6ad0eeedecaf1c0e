"""Bilinear reads at given points: grid sampling, deformable attention and convolution."""
