"""The analysis of one-shot bufferization: which tensors can be updated in place."""
