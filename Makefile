# Every target does its own set-up, and repeats it only when its inputs change.
PYTHON ?= python3
PORT ?= 8000

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/book/_ext

.PHONY: book pdf serve preview test lint unit-tests notebooks clean-book site-tests soak setup browser
.NOTPARALLEL:

# Pages are always written afresh. Their outputs are cached until they or course_lib change.
book: setup
	rm -rf _build/html _build/.doctrees
	$(BIN)/jupyter-book build . --warningiserror --nitpick --keep-going

pdf: book browser
	$(BIN)/python -m booktools.pdf _build/html _build/book.pdf

serve: book
	$(BIN)/python -m http.server $(PORT) --bind 127.0.0.1 --directory _build/html

preview: browser
	@$(BIN)/python -m booktools.preview "$(PAGE)"

test: lint unit-tests notebooks clean-book site-tests

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/npm run --silent lint

unit-tests: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

notebooks: setup
	rm -rf _build/notebooks
	$(BIN)/python -m booktools.export _build/notebooks $(wildcard book/*.py labs/*.py)
	$(BIN)/course-lib handout labs/assignments --solutions --out _build/notebooks
	COURSE_LIB_QUICK=1 OMP_NUM_THREADS=1 $(BIN)/pytest --nbval-lax --nbval-current-env -n 2 --dist loadscope _build/notebooks

clean-book:
	rm -rf _build/executed

site-tests: book browser
	$(BIN)/pytest -m site -n 2 tests/book

soak: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -m soak

setup: .venv/.installed node_modules/.installed

browser: setup
	@$(BIN)/python -m booktools.browser

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.txt pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

node_modules/.installed: package.json package-lock.json | .venv/.installed
	$(BIN)/npm ci --no-audit --no-fund
	touch $@
