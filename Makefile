PYTHON ?= python3
BIN := .venv/bin

# pip compiles what it installs, but not an editable project.
COMPILE := $(BIN)/python -m compileall -q cli clients decisions deployments flows metrics models services tasks web

.PHONY: demo test test-browser drill lint bench pins

demo: .venv/installed
	$(BIN)/qualgate demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

# It takes the system's Chromium or Chrome, or else has Playwright download one.
test-browser: .venv/installed-dev
	command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium
	QUALGATE_TEST_REQUIRE_ALL=1 $(BIN)/pytest -n 2 -m browser tests/console

drill: .venv/installed-dev
	$(BIN)/pytest -m drill

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: .venv/installed
	$(COMPILE)
	$(BIN)/python benchmarks/against_peers.py $(ARGS)

# Needs uv. It keeps the versions that still fit; ARGS=--upgrade moves them on.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Qualgate needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(COMPILE)
	touch .venv/installed $@
