"""What the portable ops that read feature maps share: gathers, maxima and sliding windows."""
