"""Compile and explain: runs the user's compiler, and shows what `blame` makes of it."""
