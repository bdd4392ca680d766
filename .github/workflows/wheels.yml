name: Wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: Build and audit every wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make wheels
      - name: Write the predictions that the other platforms must match
        run: |
          python -m pip install dist/*manylinux_2_17_x86_64.whl
          mkdir dist/expected
          python scripts/write_results.py dist/expected
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  test:
    name: Wheel on ${{ matrix.os }}, Python ${{ matrix.python }}
    needs: build
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.11", "3.14"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Install the wheel, without Numba
        run: |
          python -m pip download --no-index --no-deps --find-links dist --dest chosen ginigrove
          python -m pip install chosen/*.whl pytest pandas
      - name: Run the README's commands, and compare their predictions
        run: |
          mkdir results
          python scripts/write_results.py results dist/expected
      - run: python -m pytest tests/jit tests/forest tests/metrics/test_pairs.py tests/cli/test_platforms.py
        env:
          GINIGROVE_REQUIRE_WHEEL: "1"

  source:
    name: From source on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install --editable .
      - run: python -m ginigrove demo
      - run: python -m pip install --force-reinstall --no-deps .
      - run: python scripts/write_results.py "${{ runner.temp }}"
