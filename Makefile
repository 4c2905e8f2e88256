# Each target installs what it needs into .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# The tests commit thousands of times and write some 5 GB, so they do it in memory if there is room.
TEMP_ROOT := $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 10e6 {print "/dev/shm"}')
PYTEST := temp=$$(mktemp -d "$(or $(TEMP_ROOT),$${TMPDIR:-/tmp})/diffgen.XXXXXX") && \
	trap 'chmod -R u+w "$$temp"; rm -rf "$$temp"' EXIT && trap 'exit 130' INT TERM && \
	$(BIN)/python -m pytest --basetemp "$$temp" -n 2

.PHONY: install demo quick test lint pins

install: .venv/.product

demo: .venv/.product
	$(BIN)/diffgen demo

quick: .venv/.tools
	$(PYTEST) -m "not slow" $(TESTS)

test: .venv/.tools
	$(PYTEST) --dist loadfile --no-loadscope-reorder $(TESTS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header > .venv/pins
	sed -n 1p constraints.txt | cat - .venv/pins > .venv/constraints
	mv .venv/constraints constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "diffgen needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing diffgen into .venv. This takes a few minutes, once."
	$(INSTALL) -e .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing diffgen, its extras and the test tools into .venv. This takes a few minutes, once."
	$(INSTALL) -e ".[dev,postgres,spark]"
	@touch $@ .venv/.product
