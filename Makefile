PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
# Modules are compiled on first use: few of those installed are ever imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: audit quick test lint smoke benchmarks constraints

audit: $(VENV)/.product  ## Audit the bundled Adult data
	$(BIN)/evenhand audit configs/adult.yaml --out out

quick: $(VENV)/.dev  ## The tests that need no server, less the slow ones
	$(PYTEST) -m 'not server and not slow' $(ARGS)

test: $(VENV)/.dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: $(VENV)/.dev  ## Build the wheel and run it outside the project
	bash .ci/smoke $(abspath $(BIN))/python

benchmarks: $(VENV)/.benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(VENV)/.dev $(VENV)/.benchmarks
	{ head -n 1 constraints.txt; $(BIN)/python -m pip freeze --exclude-editable | grep ==; } > constraints.new
	mv constraints.new constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Evenhand needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a few minutes"
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.product
