"""Findings with lines and columns, and the formats that they are printed in."""
