# Each target sets up all that it needs in .venv. Only Python, a C++20 compiler and make must be there already.
PYTHON ?= python3
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake cpp python -name __pycache__ -prune -o -type f -print)
CXX_FILES := $(shell find cpp examples tests bench -name build -prune -o -name '*.[ch]pp' -print)
PIP := .venv/bin/pip --quiet --disable-pip-version-check
WHEEL = $$(echo build/wheel/*.whl)

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CCACHE_BASEDIR := $(CURDIR)
unexport PYTHONPATH

PLATFORMS := clang newest no-avx2 aarch64 windows windows-python workflows
.PHONY: demo test install format lint stub tidy tidy-all packages packages-all sanitize sanitize-all races lowest clean
.PHONY: $(PLATFORMS)

demo: install  ## Simulate a few whales, separate them, and save a picture in demo/.
	@.venv/bin/python examples/demo.py demo

test: install .venv/has-test .venv/has-extras  ## Run the tests against the installed wheel.
	.venv/bin/pytest -q -n auto $(ARGS)

install: .venv/has-timesep  ## Build the wheel and install it in .venv.

format: .venv/has-lint  ## Format all Python and C++.
	.venv/bin/ruff format .
	.venv/bin/ruff check --fix .
	@.venv/bin/clang-format -i $(CXX_FILES)

lint: build/stub/timesep/_core.pyi .venv/has-extras  ## Check style, types, the one-way imports and the stub.
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	@.venv/bin/clang-format --dry-run --Werror $(CXX_FILES)
	@diff -u python/timesep/_core.pyi $< || { echo "The stub is out of date: run make stub"; false; }
	.venv/bin/mypy
	cd python && ../.venv/bin/lint-imports ../pyproject.toml --no-cache --no-logo

stub: build/stub/timesep/_core.pyi  ## Write the extension's type stub anew.
	cp $< python/timesep/_core.pyi

tidy: .venv/has-build .venv/has-lint  ## Run clang-tidy on what has changed since BASE.
	bash .ci/tidy.sh

tidy-all: .venv/has-build .venv/has-lint  ## Run clang-tidy on the whole core.
	@bash .ci/tidy.sh $(filter cpp/src/%.cpp,$(CXX_FILES))

packages: build/wheel .venv/has-package  ## Install the wheel elsewhere without extras, and build the examples.
	bash .ci/packages.sh $(WHEEL)

packages-all: build/wheel .venv/has-package  ## The same, and install an sdist and a git URL.
	bash .ci/packages.sh $(WHEEL) all

sanitize: .venv/has-build  ## Fuzz the core under the address and undefined-behaviour sanitizers.
	bash .ci/sanitize.sh

# The other tests are of files and pictures, or measure memory and time, which the sanitizers change.
sanitize-all: ARGS ?= tests --ignore tests/files --ignore tests/embed/test_resources.py --ignore tests/test_docs.py
sanitize-all: install .venv/has-test .venv/has-extras  ## The same, and run the tests that reach the core under them.
	bash .ci/sanitize.sh $(ARGS)

races: .venv/has-build  ## Build the core without Python, and run its threads under the thread sanitizer.
	bash .ci/races.sh

lowest: build/wheel .venv/has-package  ## Run the tests with the lowest declared version of each dependency.
	.venv/bin/uv venv --quiet --clear --python .venv/bin/python build/lowest
	.venv/bin/uv pip install --quiet --python build/lowest --resolution lowest-direct \
		-r pyproject.toml --all-extras --group test $(WHEEL)
	build/lowest/bin/pytest -q -n auto $(ARGS)

$(PLATFORMS): .venv/has-build .venv/has-package  ## Build and test with another compiler, Python, processor or system.
	bash .ci/platforms.sh $@ $(ARGS)

clean:
	rm -rf .venv build demo

.venv/has-pip:
	$(PYTHON) -m venv .venv
	$(PIP) install "pip>=25.1"
	@touch $@

.venv/has-build .venv/has-test .venv/has-lint .venv/has-package: .venv/has-%: pyproject.toml | .venv/has-pip
	$(PIP) install --group $*
	@touch $@

build/wheel: $(SOURCES) .venv/has-build
	@echo "Compiling timesep. The first time takes a few minutes."
	@rm -rf $@ $@.new
ifdef FROM_SDIST
	@rm -rf build/sdist
	.venv/bin/python -m build --sdist --no-isolation --outdir build/sdist . >/dev/null
	tar -xzf build/sdist/*.tar.gz -C build/sdist --strip-components=1
endif
	$(PIP) wheel --no-build-isolation --no-deps --wheel-dir $@.new $(if $(FROM_SDIST),./build/sdist,.) -Cbuild-dir=build/release
	@mv $@.new $@

.venv/has-timesep: build/wheel
	$(PIP) install --force-reinstall --no-deps $(WHEEL)
	$(PIP) install "$(WHEEL)[plot,report,excel]"
	@touch $@

.venv/has-extras: pyproject.toml | .venv/has-timesep
	$(PIP) install "$(WHEEL)[all,testing]"
	@touch $@

build/stub/timesep/_core.pyi: .venv/has-timesep .venv/has-lint
	.venv/bin/pybind11-stubgen timesep._core --output-dir build/stub --exit-code
