- id: mlir-analyzer
  name: mlir-analyzer
  description: Check MLIR files. Add `args` of `[--fix]` to apply safe fixes.
  entry: mlir-analyzer lint --force-exclude
  language: python
  files: \.(mlir|ttir|ttgir)$
  require_serial: true

- id: mlir-analyzer-format
  name: mlir-analyzer format
  description: Re-indent MLIR files, keeping names and comments.
  entry: mlir-analyzer format --force-exclude
  language: python
  files: \.(mlir|ttir|ttgir)$
  require_serial: true
