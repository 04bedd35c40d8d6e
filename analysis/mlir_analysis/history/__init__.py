"""What a real compiler's passes did, read from its IR dumps and its error messages."""
