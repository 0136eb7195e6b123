PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/installed
	$(BIN)/wuglab demo --out demo

test: $(VENV)/installed
	command -v chromium || command -v google-chrome || $(BIN)/playwright install chromium
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed
	$(BIN)/python benchmarks/learners.py
	$(BIN)/python benchmarks/studies.py

$(VENV)/installed: pyproject.toml browser/package-lock.json
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[dev]"
	touch $@
