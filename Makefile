PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCH_VENV ?= .venv-bench
LOWEST_VENV ?= .venv-lowest

.PHONY: demo test test-servers fuzz lint docs lowest bench rivals

demo: $(VENV)/.installed
	$(BIN)/kinlearn demo --out results/demo

test: lint
	$(BIN)/pytest -q -n 2

# Needs PostgreSQL and Chromium installed. The tests start their own, on loopback.
test-servers: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n 2 -m servers tests/service

# Schemathesis, on a service that the test starts.
fuzz: $(VENV)/.installed-dev
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[fuzz]'
	$(BIN)/pytest -q -s -m fuzz tests/service

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in site/. It needs no network, and a warning fails it.
docs: $(VENV)/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# The tests, with every dependency at the lowest version that pyproject.toml allows. Those
# versions have wheels for Python 3.11. Some of the tests: make lowest ARGS="tests/cli"
lowest:
	$(PYTHON) -m venv $(LOWEST_VENV)
	$(PYTHON) scripts/lowest_versions.py > $(LOWEST_VENV)/lowest.txt
	$(LOWEST_VENV)/bin/python -m pip install -q --prefer-binary -c $(LOWEST_VENV)/lowest.txt -e '.[test]'
	$(LOWEST_VENV)/bin/pytest -q $(or $(ARGS),-n 2)

# One section, or other seeds: make bench ARGS="mdps --seeds 10"
bench: $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python benchmarks/speed.py $(ARGS)
	$(if $(ARGS),,$(MAKE) rivals)

# With the real tables: make rivals ARGS="--data FOLDER"
rivals: $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python benchmarks/rivals.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed

$(BENCH_VENV)/.installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install -q -c constraints.txt -e .
	$(BENCH_VENV)/bin/python -m pip install -q --no-deps -r benchmarks/peers.txt
	touch $@
