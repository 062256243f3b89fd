PYTHON ?= python3
BIN := .venv/bin
UV := uv==0.13.15
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11.4 --generate-hashes \
	--no-header --no-annotate pyproject.toml

.PHONY: demo test lint perf locks setup

demo: setup
	$(BIN)/snakemake --cores all

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile --durations 10

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

perf: setup
	for script in perf/[a-z]*.py; do echo "== $$script"; $(BIN)/python $$script || exit; done

# After a change to the dependencies in pyproject.toml.
locks: $(BIN)/uv
	$(COMPILE) --extra torch --extra dev -o envs/dev.txt
	$(COMPILE) --extra torch --constraints envs/dev.txt -o envs/torch.txt
	$(COMPILE) --constraints envs/dev.txt -o envs/core.txt

setup: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(UV)

.venv/installed: pyproject.toml envs/dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r envs/dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@
