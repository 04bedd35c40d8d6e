"""How one op is declared, parsed, verified and printed."""
