"""The commands. Each module offers `configure(parser)` and `execute(args)`."""
