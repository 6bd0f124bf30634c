PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
CHECK_PYTHON = import sys; sys.version_info >= (3, 11) or sys.exit("Impasto needs Python 3.11 or later, and $(PYTHON) \
	is " + sys.version.split()[0] + ". Name a newer one, as in: make PYTHON=python3.12")

.PHONY: repro reference test lint lint-web setup lock

repro: setup
	.venv/bin/dvc repro

# The tests' networks are too small to gain from threads, so each core runs files of its own.
test: setup
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/clang-format --dry-run --Werror $(shell find training tests -name "*.h" -o -name "*.cpp" -o -name "*.cu")
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# The studio's JavaScript, HTML and CSS. Only this needs Node. `make lint-web BIOME_FLAGS=--write` mends what it can.
lint-web:
	npx --yes @biomejs/biome@2.6.12 check --error-on-warnings $(BIOME_FLAGS)

# Writes docs/commands.md and docs/python.md from the source.
reference: setup
	.venv/bin/python docs/write_reference.py

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	@test -x .venv/bin/pip || { $(PYTHON) -c '$(CHECK_PYTHON)' && $(PYTHON) -m venv .venv; }
	.venv/bin/pip install --no-deps --progress-bar off --requirement requirements.txt
	.venv/bin/pip install --no-deps --no-build-isolation --editable .
	touch $@

# Needs uv. It keeps the existing pins wherever pyproject.toml allows them.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.txt
