PYTHON ?= python3
VENV ?= .venv
PYTEST = OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest --numprocesses auto --maxprocesses 4
INSTALL = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: train test lint docs

train: $(VENV)/.base
	$(VENV)/bin/python train.py $(ARGS)

test: $(VENV)/.dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# With the virtual environment on the PATH, ruff lays out the reference's signatures.
docs: $(VENV)/.dev
	PATH="$(abspath $(VENV))/bin:$$PATH" $(VENV)/bin/mkdocs build

$(VENV)/.base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Bluke needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --editable ".[dev]"
	@touch $@
