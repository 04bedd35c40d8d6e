"""Loop nests over buffers, tiled and vectorised for the host."""
