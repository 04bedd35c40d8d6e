"""Bufferized IR to LLVM IR. `module.lower_module` is the way in."""
