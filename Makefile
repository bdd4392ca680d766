PYTHON ?= python3
PYTEST = -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-wheel test-lowest test-windows test-arm wheels lint benchmark

demo: .venv/ready
	.venv/bin/ginigrove demo

test: .venv-test/ready
	.venv-test/bin/python $(PYTEST) $(ARGS)

test-slow: .venv-test/ready
	.venv-test/bin/python $(PYTEST) -m slow $(ARGS)

# The tests of a built and installed wheel. WITH adds requirements, such as 'scikit-learn==1.9.*'.
test-wheel:
	$(PYTHON) -m venv .venv-wheel
	.venv-wheel/bin/python -m pip install --quiet '.[test]' $(WITH)
	GINIGROVE_REQUIRE_WHEEL=1 .venv-wheel/bin/python -m pytest -p no:cacheprovider $(or $(ARGS),tests/jit)

# With a cache of its own, so that the lowest Numba compiles the kernels.
test-lowest: .venv-lowest/ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest .venv-lowest/bin/python $(PYTEST) $(ARGS)

# Wheels for every platform, in dist/. PLATFORMS picks some, such as win_amd64.
wheels: .venv-wheels/ready
	.venv-wheels/bin/python scripts/build_wheels.py $(PLATFORMS)

# The Windows wheel under Wine, and the ARM wheel under qemu, on Debian for x86-64.
test-windows: EMULATED = win_amd64
test-arm: EMULATED = manylinux_2_17_aarch64
test-windows test-arm: test-%:
	$(MAKE) wheels PLATFORMS='manylinux_2_17_x86_64 $(EMULATED)'
	scripts/test_emulated.sh $* $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python benchmarks/forest_speed.py $(ARGS)

.venv-test/ready: EDITABLE = '.[test,lint]'
.venv-wheels/ready: EDITABLE = '.[wheels]'
.venv-benchmark/ready: EDITABLE = '.[benchmark]'
.venv-lowest/ready: EDITABLE = '.[test]' --constraint .venv-lowest/pins.txt
.venv-lowest/ready: .venv-lowest/pins.txt

# The lower bound of each package that a user installs.
.venv-lowest/pins.txt: pyproject.toml
	mkdir -p $(@D)
	sed -n '/^dependencies/,/^test =/p' $< | sed 's/\[[a-z,]*\]//' \
		| grep -o '[a-z0-9-]*>=[0-9.]*' | sed 's/>=/==/' >$@

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable $(or $(EDITABLE),.)
	touch $@
