PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench calibrate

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

calibrate: $(VENV)/installed
	cd benchmarks && $(abspath $(BIN))/python -m calibration

docs: $(VENV)/installed
	$(BIN)/mkdocs build

# The peers are kept apart from the environment of the tests.
bench:
	$(PYTHON) -m venv $(VENV)/peers
	$(PYTHON) -m venv $(VENV)/otree
	$(VENV)/peers/bin/pip install --quiet . GPy graphlearning sslearn
	$(VENV)/otree/bin/pip install --quiet otree
	cd benchmarks && OTREE=$(abspath $(VENV))/otree/bin/otree $(abspath $(VENV))/peers/bin/python -m speed

$(VENV)/installed: pyproject.toml browser/package-lock.json
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[dev]"
	touch $@
