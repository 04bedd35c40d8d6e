"""Code for `run --sanitize`, which watches every access to memory and follows unwritten values."""
