"""Changes that may make a failing compile pass, and the search for those that really do."""
