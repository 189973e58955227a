PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-install lint bench

demo: .venv/installed
	$(BIN)/tdlab train cliff --plot demo.png

test: .venv/installed-dev
	@$(BIN)/python -m compileall -q src  # once, and not in each process that a test starts
	$(BIN)/pytest -n auto --dist worksteal

test-install:
	PYTHON=$(PYTHON) tests/install.sh

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	$(BIN)/pip install --quiet --no-deps table-rl bettermdptools  # their own pins would downgrade NumPy
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("tdlab needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
