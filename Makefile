PYTHON ?= python3
NEWEST_PYTHON ?= python3.12
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-newest test-learning lint format

install: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/planax train muzero cartpole

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# A quick subset, with the newest libraries that install and no constraints.
test-newest:
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --editable . hypothesis pytest pytest-xdist
	.venv-newest/bin/pytest --numprocesses 2 -m newest

test-learning: install
	$(BIN)/pytest -m learning -s

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --quiet --exit-zero .
	$(BIN)/ruff format .
