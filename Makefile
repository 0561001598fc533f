# Each target makes the environment that it needs. `make test VENV=/some/where` uses another place.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test lint bench data

demo: $(VENV)/.runs ## FILE=chat.jsonl replays your own conversation
	$(BIN)/sessions demo $(if $(FILE),"$(FILE)")

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --quiet $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

data: $(VENV)/.dev ## the public data, into .data or the folder in SESSIONS_DATA
	$(BIN)/python -m devkit.download

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) --editable ".[$*]"
	$(INSTALL) --no-deps "trl>=1.16" # only for its chat templates; its dependencies are gigabytes
	touch $@
