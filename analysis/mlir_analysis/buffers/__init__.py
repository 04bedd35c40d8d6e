"""Which values name one buffer, how long it lives, and what happens to it on each path."""
