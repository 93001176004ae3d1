PYTHON ?= python

core:
	$(PYTHON) -I export/toolchain.py
