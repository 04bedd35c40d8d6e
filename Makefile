PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXAMPLE := examples/row_tiles.mlir

.PHONY: demo quick test check docs

# Exit status 1 means findings, which the example is there to have.
demo: $(VENV)/.installed
	$(BIN)/mlir-analyzer lint $(EXAMPLE) || [ $$? -eq 1 ]
	$(BIN)/mlir-analyzer lint $(EXAMPLE) --diff || [ $$? -eq 1 ]
	$(BIN)/mlir-analyzer run $(EXAMPLE) --input 64xf32=0 --input 16xf32=3 --input 2 --check-fixes

# The tests that need no outside tool and start no process of their own, less those marked slow.
quick: $(VENV)/.installed-dev
	MLIR_ANALYZER_QUICK=1 $(BIN)/pytest -q -n auto -rfE -m "not slow" $(PYTEST_FLAGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto $(PYTEST_FLAGS)

check: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
