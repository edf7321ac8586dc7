PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint types wheel bench

demo: .venv/installed
	$(BIN)/plantloop run examples/swing/lqr.toml -o demo/swing.csv --report demo/swing.html

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow the folder mapping of pyproject.toml, so it reads a tree of links.
types: | .venv/installed-dev
	@tree=$$(mktemp -d) && trap 'rm -r "$$tree"' EXIT && mkdir "$$tree/plantloop" && \
	ln -s "$(CURDIR)"/cosim/* "$(CURDIR)/fmu" "$(CURDIR)/models" "$(CURDIR)/examples" "$$tree/plantloop" && \
	ln -s "$(CURDIR)/pycontrol" "$$tree/plantloop/control" && \
	cd "$$tree" && "$(abspath $(BIN))/mypy" --config-file "$(CURDIR)/pyproject.toml" \
		--cache-dir "$(CURDIR)/.mypy_cache" plantloop

wheel: .venv/installed-dev
	.ci/wheel

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable ".[dev,train]"
	touch $@
