name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Provide a display and OpenGL for napari
        uses: pyvista/setup-headless-display-action@v3
        with:
          qt: true
          pyvista: false
      - name: Install PyTorch without CUDA
        if: runner.os == 'Linux'
        run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Provide an ARM processor
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y qemu-user libc6-arm64-cross
      - run: pip install -e ".[dev,napari,docs]"
      - run: pytest -n auto --ignore tests/napari
      - run: pytest tests/napari
      - name: Lint, and build the site
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
          sphinx-build -W -c docs/site . site

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv
      - run: .ci/lowest
