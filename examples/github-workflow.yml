# Copy to .github/workflows/mlir.yml, and set the repository variable MLIR_ANALYZER_SOURCE to
# where pip finds mlir-analyzer: a git+https URL, or the path of a wheel.
name: MLIR
on: [push, pull_request]

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.MLIR_ANALYZER_SOURCE }}
      - run: mlir-analyzer lint . --format github
      - run: mlir-analyzer format --check .
