"""Sound bounds on integers and buffer sizes: intervals first, isl for what they leave open."""
