VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: install develop core lint test

# Installs the wheel, as a user gets it, with the tools for checking it.
install: $(BIN)/pip
	rm -rf build
	$(PIP) '.[dev]'

# Installs the checkout itself, so that edits take effect. After editing C, run `make core`.
develop: $(BIN)/pip
	$(PIP) --editable '.[dev]' --config-settings editable_mode=strict

core:
	$(BIN)/python -I export/toolchain.py

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p pondear
	for source in node_runtime/core/*.c; do \
		$(CC) -std=c99 -pedantic -Wall -Wextra -Wshadow -Werror -O2 -c $$source -o /dev/null || exit 1; \
	done

test:
	$(BIN)/pytest --numprocesses auto --dist loadfile

$(BIN)/pip:
	python3 -m venv $(VENV)
