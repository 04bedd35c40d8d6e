"""The lexical structure of MLIR files: sections, statements, tokens and the lark grammar."""
