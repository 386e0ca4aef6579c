PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench clean

demo: .venv/has-broker
	@$(BIN)/driftline demo

test: .venv/has-dev
	$(BIN)/pytest

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python benchmarks/worker.py

clean:
	rm -rf .venv dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	@echo "Installing driftline[$*] into .venv"
	@$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
