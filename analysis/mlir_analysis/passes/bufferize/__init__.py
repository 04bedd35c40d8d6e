"""One-shot bufferization."""
