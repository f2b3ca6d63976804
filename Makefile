# make mf ARGS="-P data=ml-1m -P trials=0"
PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := .venv/bin
# `mlflow run --env-manager local` takes python from PATH.
export PATH := $(VENV)/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
# `mlflow`, after creating the store whole, or checking its version and its folder.
MLFLOW := $(BIN)/python -m ratinglab.tracking

ENTRY_POINTS := $(shell sed -n 's/^  \([a-z_]*\):$$/\1/p' MLproject)
.PHONY: install test ui generate constraints results bench bench-quick $(ENTRY_POINTS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	@# pip would compile on one core. A few files of the libraries never compile.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib src || true
	touch $@

$(ENTRY_POINTS): install
	$(MLFLOW) run . -e $@ --env-manager local $(ARGS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

ui: install
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(MLFLOW) ui --workers 1 $(ARGS)

generate: install
	$(BIN)/python -m tools.generate

constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

results: install
	$(BIN)/python -m benchmarks results $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

bench-quick: install
	$(BIN)/python -m benchmarks sizes --data sample --print $(ARGS)
