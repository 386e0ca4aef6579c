PYTHON ?= python3
SECONDS ?= 600
SEED ?= 0
BIN := .venv/bin

.PHONY: demo test test-faults test-integration lint soak bench clean

demo: .venv/has-broker
	@$(BIN)/driftline demo

# Most of the tests' time is spent waiting on brokers, so they run side by side, once kernels are compiled.
test: compiled
	$(BIN)/pytest --ignore tests/integration --ignore tests/faults --numprocesses 3 --dist worksteal

test-faults: compiled
	$(BIN)/pytest tests/faults --numprocesses 3 --dist worksteal

test-integration: compiled
	$(BIN)/pytest tests/integration --numprocesses 2

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/has-dev
	$(BIN)/python -m tests.faults.soak --seconds $(SECONDS) --seed $(SEED)

bench: .venv/has-bench
	$(BIN)/python benchmarks/worker.py
	$(BIN)/python benchmarks/library.py
	$(BIN)/python benchmarks/files.py $(if $(KDD99),--kdd99 $(KDD99))
	$(BIN)/python benchmarks/latency.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/growth.py

clean:
	rm -rf .venv dist

.PHONY: compiled
compiled: .venv/has-dev
	$(BIN)/python image/compile_kernels.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml | $(BIN)/python
	@echo "Installing driftline[$*] into .venv"
	@$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
