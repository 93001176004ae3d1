PYTHON ?= python3
VENV ?= .venv
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# pip would compile the packages on one core, with all their own tests. A few files suit only other versions of Python.
COMPILE := $(BIN)/python -m compileall -qq -j0 -x '/site-packages/.*/tests/' $(VENV)/lib || true
SOURCES := pyproject.toml setup.py $(shell find cli collect database export firmware_sim gateway models node_runtime recordings study survey train web \
	-type f ! -name '*.pyc' ! -name 'libpondear*')
CORE := node_runtime/core
INCLUDES := $(addprefix -I,$(shell find $(CORE) -type d))
# The files in tests/stored stay as they were released.
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cc' '*.cpp' '*.ino' ':!tests/stored')

.PHONY: demo test lint develop core wheels

demo: $(VENV)/installed
	$(BIN)/pondear demo $(DATA)

# Each core has a worker of its own, so the libraries' threads would only wait for each other.
test: $(VENV)/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p pondear
	@$(BIN)/clang-format --dry-run -Werror $(C_FILES)
	@for source in $$(find $(CORE) -name '*.c'); do \
		$(CC) -std=c99 -pedantic -Wall -Wextra -Wshadow -Werror $(INCLUDES) -O2 -c $$source -o /dev/null || exit 1; \
	done

# Installs the checkout itself, so that edits take effect, until one of the targets above installs the wheel again.
develop: $(VENV)/torch
	$(PIP) --editable '.[dev]'
	$(COMPILE)
	rm -f $(VENV)/installed

# Rebuilds the core in the checkout, after an edit to its C.
core:
	$(BIN)/python -I export/toolchain.py

# Cross-builds a wheel into dist/ for each platform that export/toolchain.py lists.
wheels: | $(BIN)/pip
	rm -rf dist
	@for platform in $$($(BIN)/python -c 'import runpy; print(*runpy.run_path("export/toolchain.py")["WHEELS"])'); do \
		rm -rf build; \
		PONDEAR_WHEEL=$$platform $(BIN)/pip wheel --quiet --no-deps --wheel-dir dist . || exit 1; \
	done
	@rm -rf build
	@ls dist

# The wheel, as a user gets it, with the tools that check it.
$(VENV)/installed: $(SOURCES) $(VENV)/torch
	rm -rf build
	$(PIP) '.[dev]'
	$(COMPILE)
	touch $@

# On Linux, the default build of torch brings gigabytes of CUDA, which pondear never uses.
$(VENV)/torch: constraints.txt | $(BIN)/pip
	$(PIP) --no-deps --index-url $(TORCH_INDEX) --retries 1 --timeout 10 torch 2>$@.log || \
		echo "No CPU build of torch could be had (see $@.log), so pip takes its default build." >&2
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
