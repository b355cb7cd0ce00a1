PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: build demo test lint bench clean

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "setuptools>=69" "cython>=3.1" wheel
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@

build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python examples/demo.py

test: build
	$(BIN)/pytest $(PYTEST_FLAGS)

# mypy ignores package_dir, so it is shown the targets where they are installed.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $$(find pysched -name '*.pyx' -o -name '*.pxd')
	rm -rf build/typing && mkdir -p build/typing
	cp -R pysched build/typing/ && cp -R targets build/typing/pysched/
	cd build/typing && $(abspath $(BIN))/mypy --strict --cache-dir ../mypy --config-file ../../pyproject.toml -p pysched

bench: build
	$(BIN)/pytest bench

clean:
	rm -rf build $(VENV) *.egg-info
	find pysched -name '*.so' -delete
