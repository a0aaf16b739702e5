# Every target sets up .venv by itself. Only interop needs root.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --use-pep517 -c constraints.txt
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow sim interop mutants bench lint protocol train

demo: .venv/runtime
	$(BIN)/python examples/demo.py

test: .venv/dev
	$(PYTEST) -m "not slow"

# The rest: synthesis, proofs, clusters, browsers, and the tests that build many models. CI runs both.
test-slow: .venv/dev
	$(PYTEST) -m slow

sim: .venv/dev
	$(PYTEST) tests/hdl

# Real servers, in namespaces of their own: see docs/clusters.md for the system packages.
interop: .venv/dev
	$(BIN)/python -m pytest tests/interop

# Plants each fault of tests/mutants in a copy of the tree, and checks that a test fails.
mutants: .venv/dev
	$(BIN)/python -m tests.mutants $(ONLY)

# switchboard-hw is a peer. Only its own build, which is not used, needs its dependencies.
bench: .venv/dev
	$(INSTALL) --no-deps switchboard-hw==0.3.4
	$(BIN)/python -m tests.bench $(ONLY)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.hdl.lint

# Rewrites the Verilog package and the reference page from host/dfe/protocol.
protocol: .venv/runtime
	$(BIN)/python -m dfe.protocol.generate

# Labels the generated kernels that are new or changed, and rewrites the predictor's model.
train: .venv/dev
	$(BIN)/python -m training

.venv/runtime: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("OpenDFE needs Python 3.11 or newer: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	$(BIN)/python -m compileall -q host emu
	@touch $@

.venv/dev: .venv/runtime
	$(INSTALL) -e '.[dev]'
	@touch $@

include bitstreams/recipes.mk
