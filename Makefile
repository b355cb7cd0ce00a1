PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST_FLAGS ?= --numprocesses auto
CHECKED_TESTS ?= tests
FUZZ_SECONDS ?= 1800

.PHONY: build demo test test-checked lint bench fuzz clean

SOURCES := setup.py $(shell find pysched -name '*.pyx' -o -name '*.pxd')
INSTALL := PYSCHED_UNCOMPILED=1 $(BIN)/pip install --quiet --disable-pip-version-check

$(VENV)/made: pyproject.toml
	@echo "Setting up $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) "setuptools>=69" "cython>=3.1" wheel
	@$(INSTALL) --no-build-isolation --editable .
	@touch $@

$(VENV)/installed: $(VENV)/made
	@echo "Installing the tools for tests and lint"
	@$(INSTALL) --no-build-isolation --editable ".[dev]"
	@touch $@

$(VENV)/built: $(SOURCES) | $(VENV)/made
	@echo "Building pysched. The first time, this takes a few minutes"
	@if [ -e $@-quickly ]; then find pysched -name '*.so' -delete; rm $@-quickly; fi
	@$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

# Optimising takes most of a build's time, and the demo does not need it.
$(VENV)/built-quickly: $(SOURCES) | $(VENV)/made
	@echo "Building pysched without optimisation. For speed, run 'make build' afterwards"
	@PYSCHED_CFLAGS=-O0 $(BIN)/python setup.py --quiet build_ext --inplace \
	--build-lib build/quick/lib --build-temp build/quick/temp
	@touch $@

build: $(VENV)/installed $(VENV)/built

demo: $(VENV)/$(if $(wildcard $(VENV)/built),built,built-quickly)
	@$(BIN)/python examples/demo.py

test: build
	$(BIN)/pytest $(PYTEST_FLAGS)

# The same tests with bounds checks and AddressSanitizer. The ordinary build is left as it is.
test-checked: $(VENV)/installed
	PYSCHED_CHECKED=1 $(BIN)/python setup.py --quiet build --build-lib build/checked/lib
	PYTHONPATH=$(abspath build/checked/lib) PYTHONSAFEPATH=1 PYSCHED_CHECKED=1 \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
	$(BIN)/python -m pytest --capture=sys $(PYTEST_FLAGS) $(CHECKED_TESTS)

# Only Clang's coverage can guide libFuzzer.
fuzz: $(VENV)/installed
	$(BIN)/pip install --quiet "atheris>=2.3"
	PYSCHED_CHECKED=1 PYSCHED_CFLAGS="-fsanitize=fuzzer-no-link" CC=clang-22 LDSHARED="gcc -shared" \
	$(BIN)/python setup.py --quiet build --build-base build/fuzz --build-lib build/fuzz/lib
	PYTHONPATH=$(abspath build/fuzz/lib) nice $(BIN)/python bench/fuzz/run.py $(FUZZ_SECONDS)

# mypy ignores package_dir, so it is shown the targets where they are installed.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $$(find pysched -name '*.pyx' -o -name '*.pxd')
	rm -rf build/typing && mkdir -p build/typing
	cp -R pysched build/typing/ && cp -R targets build/typing/pysched/
	cd build/typing && $(abspath $(BIN))/mypy --strict --cache-dir ../mypy --config-file ../../pyproject.toml -p pysched

bench: build
	$(BIN)/pytest bench/speed

clean:
	rm -rf build $(VENV) *.egg-info
	find pysched -name '*.so' -delete
