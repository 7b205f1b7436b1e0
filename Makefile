PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0

.PHONY: demo test lint
demo: .venv/installed
	$(BIN)/pyrospike demo

test: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal

# mypy and import-linter cannot follow the folder mapping, so they get a built copy of the package.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && mkdir $$copy/source && \
	git ls-files --cached --others --exclude-standard | tar -c --ignore-failed-read -T - | tar -x -C $$copy/source && \
	$(BIN)/pip install --quiet --no-deps --no-compile --target $$copy/site $$copy/source && \
	cd $$copy/site && \
	"$(CURDIR)/$(BIN)/mypy" --config-file ../source/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" pyrospike && \
	"$(CURDIR)/$(BIN)/lint-imports" --config ../source/pyproject.toml --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@
