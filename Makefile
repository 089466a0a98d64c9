PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
WITH_R := $(if $(shell command -v Rscript),.venv/.with-r)
# rpy2 then needs no compiler.
export RPY2_CFFI_MODE ?= ABI

.PHONY: reproduce-figures examples docs-figures test lint benchmark

reproduce-figures: .venv/.with-product
	$(BIN)/huberlab reproduce

examples: .venv/.with-product $(WITH_R)
	$(BIN)/python -m examples $(SEED)

docs-figures: reproduce-figures examples
	$(BIN)/python docs/copy_figures.py

test: .venv/.with-dev $(WITH_R)
	$(BIN)/python -m pytest

lint: .venv/.with-dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

benchmark: .venv/.with-benchmark
	$(BIN)/python -m benchmarks

.venv/.with-product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	$(BIN)/python -c "open('$@', 'w')"

.venv/.with-%: .venv/.with-product
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	$(BIN)/python -c "open('$@', 'w')"
