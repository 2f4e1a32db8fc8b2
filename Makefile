PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
NOTEBOOKS ?= tutorials/*.ipynb notebooks/*.ipynb
BIN := $(VENV)/bin

# Most installed modules are never imported, so Python compiles each on first use, and must be free to keep the result.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

LOWER_BOUNDS := grep -Eo '"[A-Za-z][A-Za-z0-9._-]*>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/'
# A .pth file adds a folder to an environment's search path, after its own packages.
TORCH_LINK = $(shell $(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/torch.pth
# Prints the folder with a Python's torch, and fails if there is none that is recent enough.
FIND_TORCH = -c 'import importlib.metadata, sys; \
	torch = importlib.metadata.distribution("torch"); \
	found, needed = ([int(n) for n in version.split(".")[:2]] for version in (torch.version, sys.argv[1])); \
	print(torch.locate_file("")) if found >= needed else sys.exit(1)' \
	$(shell $(LOWER_BOUNDS) | sed -n 's/^torch==//p') 2>/dev/null

.PHONY: demo test test-lowest mutations lint docs lab notebooks gpu

demo: $(VENV)/.core
	@$(BIN)/socembed demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadscope --no-loadscope-reorder

# The tests, with every dependency at its lower bound in pyproject.toml. The oldest versions need Python 3.11 or 3.12.
test-lowest:
	@mkdir -p build
	$(LOWER_BOUNDS) > build/lowest.txt
	$(MAKE) test VENV=build/lowest CONSTRAINTS=build/lowest.txt

mutations: $(VENV)/.dev
	$(BIN)/python tests/mutations.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo "Open build/site/README.html"

lab: $(VENV)/.lab
	$(BIN)/python -m jupyterlab --notebook-dir=. tutorials/1_first_fit.ipynb $(LAB_FLAGS)

notebooks: $(VENV)/.dev
	$(BIN)/python notebooks/refresh.py $(NOTEBOOKS)

# It installs nothing, since a machine with a GPU often has its own torch and no network.
gpu: GPU_PYTHON = PYTHONPATH=. $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
gpu:
	$(GPU_PYTHON) -m pytest -o addopts=--import-mode=importlib -m gpu tests/models/test_objective.py tests/models/test_devices.py tests/models/test_off_the_host.py
	$(GPU_PYTHON) benchmarks/gpu.py

# For example, `make benchmark-speed` runs benchmarks/speed.py.
benchmark-%: $(VENV)/.dev
	$(BIN)/python benchmarks/$*.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# For users. torch is large, so one that the environment or PYTHON already has takes the place of the pinned one.
$(VENV)/.core $(VENV)/.lab: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	@$(BIN)/python $(FIND_TORCH) >/dev/null || $(PYTHON) $(FIND_TORCH) > "$(TORCH_LINK)" || true
	@cp $(CONSTRAINTS) $(VENV)/constraints.txt
	@if folder=$$($(BIN)/python $(FIND_TORCH)); then \
		echo "Using the torch in $$folder"; sed '/^torch==/d' $(CONSTRAINTS) > $(VENV)/constraints.txt; fi
	$(INSTALL) --constraint $(VENV)/constraints.txt --editable "$(if $(filter .lab,$(@F)),.[lab],.)"
	@touch $@

# For tests and measurements: the pinned versions, and nothing from outside the environment.
$(VENV)/.dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	@rm -f "$(TORCH_LINK)" $(VENV)/.lab
	$(INSTALL) --constraint $(CONSTRAINTS) --editable ".[test,lint,docs,benchmark]"
	@touch $@
