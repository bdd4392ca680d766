PYTHON ?= python3

.PHONY: demo test test-slow lint benchmark

demo: .venv/ready
	.venv/bin/ginigrove demo

test: .venv-test/ready
	.venv-test/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

test-slow: .venv-test/ready
	.venv-test/bin/python -m pytest -n auto --maxprocesses 4 -m slow $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python benchmarks/forest_speed.py $(ARGS)

.venv-test/ready: EXTRAS = [test,lint]
.venv-benchmark/ready: EXTRAS = [benchmark]

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable '.$(EXTRAS)'
	touch $@
