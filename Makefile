PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test lint test-slow test-postgres test-harnesses soak bench screenshots docs

demo: $(READY)
	$(BIN)/morse demo

test: lint
	$(BIN)/pytest -n auto -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: $(READY)
	$(BIN)/pytest -n auto -m slow

test-postgres: $(READY)
	$(BIN)/pytest -n auto --postgres

test-harnesses: $(READY)
	$(BIN)/python -m tests.real_harnesses

soak: $(READY)
	$(BIN)/python -m tests.soak

bench: $(READY)
	$(BIN)/python -m benchmarks

screenshots: $(READY)
	$(BIN)/python -m screenshots

docs: $(READY)
	$(BIN)/python -m docgen

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
