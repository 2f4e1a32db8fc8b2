PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
NOTEBOOKS ?= tutorials/*.ipynb notebooks/*.ipynb

.PHONY: demo test lint lab notebooks gpu

demo: $(VENV)/.core
	@$(BIN)/socembed demo

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadscope

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(VENV)/.lab
	$(BIN)/jupyter lab --notebook-dir=. tutorials/1_first_fit.ipynb $(LAB_FLAGS)

notebooks: $(VENV)/.test
	$(BIN)/python notebooks/refresh.py $(NOTEBOOKS)

gpu: $(VENV)/.test
	$(BIN)/python -m pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

# For example, `make benchmark-speed` runs benchmarks/speed.py.
benchmark-%: $(VENV)/.benchmark
	$(BIN)/python benchmarks/$*.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.lab $(VENV)/.benchmark: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
