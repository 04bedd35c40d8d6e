"""Distils the records that `llvm-tblgen --dump-json` prints into a dialect file."""
