# Each target creates .venv and installs what it needs. An install is redone only when its requirements change.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# constraints.txt holds the versions tested on Linux with Python 3.11. Other systems may have no wheels of those, so they
# take the newest versions that do have wheels.
TESTED_VERSIONS = $$($(BIN)/python -c 'import sys; print("--constraint=constraints.txt" * (sys.platform == "linux" and sys.version_info < (3, 12)))')
INSTALL = $(BIN)/python -m pip install --quiet --prefer-binary $(TESTED_VERSIONS)
REQUIREMENTS := pyproject.toml constraints.txt

.PHONY: demo test lint bench

demo: $(VENV)/.core
	$(BIN)/lhmst demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

ifneq ($(filter bench,$(MAKECMDGOALS)),)
$(if $(and $(PHOTOS),$(LABELS)),,$(error Usage: make bench PHOTOS=folder LABELS=labels.csv))
endif

# make exports both to the recipe, where the shell reads them as text whatever characters they hold.
# The embedder gets a folder of its own, since installed in .venv it would join every later sync and test.
bench: $(VENV)/.bench
	$(INSTALL) --no-deps --upgrade --target $(VENV)/embedder plugins/lhmst-dinov2
	PYTHONPATH=$(abspath $(VENV))/embedder $(BIN)/python -m benchmarks.side_by_side "$$PHOTOS" "$$LABELS"

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lhmst needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(REQUIREMENTS) | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(REQUIREMENTS) | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a minute or two."
	$(INSTALL) --editable '.[$*]'
	@touch $@
