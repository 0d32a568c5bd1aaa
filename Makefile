PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)
# Many images set this variable, under which each process that a test starts would compile anew.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest
# One more than the cores, since the tests that start processes spend part of their time waiting.
WORKERS ?= $(shell expr $$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1)

.PHONY: run test lint test-quick test-slow test-lab docs release

run: $(VENV)/.run
	$(BIN)/python -m tiphys.cli.demo examples/word-count.yaml

test: $(VENV)/.dev
	$(MAKE) --no-print-directory --jobs=2 lint test-quick

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests are dealt out a few at a time, or one worker would be left with all those of the server.
test-quick: $(VENV)/.dev
	$(PYTEST) -n $(WORKERS) --maxschedchunk=25 -m "not slow and not lab and not manual"

test-slow: $(VENV)/.dev
	$(PYTEST) -n auto -m "slow and not lab and not manual"

test-lab: $(VENV)/.dev
	tests/lab/run

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build --strict

release: $(BIN)/uv
	release/build

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/.run: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

$(VENV)/.dev: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ $(VENV)/.run
