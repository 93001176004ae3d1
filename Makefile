VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
SOURCES := pyproject.toml setup.py $(shell find cli export firmware_sim gateway models node_runtime recordings study survey train \
	-type f ! -name '*.pyc' ! -name '*.so')
CORE := node_runtime/core
INCLUDES := $(addprefix -I,$(shell find $(CORE) -type d))

.PHONY: demo test lint develop core

demo: $(VENV)/installed
	$(BIN)/pondear demo $(DATA)

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p pondear
	for source in $$(find $(CORE) -name '*.c'); do \
		$(CC) -std=c99 -pedantic -Wall -Wextra -Wshadow -Werror $(INCLUDES) -O2 -c $$source -o /dev/null || exit 1; \
	done

# Installs the checkout itself, so that edits take effect, until one of the targets above installs the wheel again.
develop: $(BIN)/pip
	$(PIP) --editable '.[dev]'
	rm -f $(VENV)/installed

# Rebuilds the core in the checkout, after an edit to its C.
core:
	$(BIN)/python -I export/toolchain.py

# The wheel, as a user gets it, with the tools that check it.
$(VENV)/installed: $(SOURCES) | $(BIN)/pip
	rm -rf build
	$(PIP) '.[dev]'
	touch $@

$(BIN)/pip:
	python3 -m venv $(VENV)
