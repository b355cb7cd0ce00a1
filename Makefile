PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST_FLAGS ?= --numprocesses auto
CHECKED_TESTS ?= tests
FUZZ_SECONDS ?= 400

.PHONY: build demo test test-checked lint bench fuzz clean

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "setuptools>=69" "cython>=3.1" wheel
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@ $(VENV)/built

$(VENV)/built: setup.py $(shell find pysched -name '*.pyx' -o -name '*.pxd') | $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# Installing builds too, so look again at what is out of date.
build: $(VENV)/installed
	@$(MAKE) --silent $(VENV)/built

demo: build
	$(BIN)/python examples/demo.py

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
	PYSCHED_CHECKED=1 PYSCHED_CFLAGS="-fsanitize=fuzzer-no-link -w" CC=clang-22 LDSHARED="gcc -shared" \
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
