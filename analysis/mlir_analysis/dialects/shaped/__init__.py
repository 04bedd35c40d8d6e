"""What the dialects of tensors and buffers share: slices, reshapes and common checks."""
