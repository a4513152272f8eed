name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Each release of clippy has new warnings, and warnings fail the run.
      - run: rustup toolchain install 1.95.0 --profile default && rustup default 1.95.0
      # The Slurm daemons need root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" bash .ci/run

  wheel:
    name: wheel (${{ matrix.runner }})
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - if: runner.os != 'Windows'
        run: scripts/build-dist dist
      - if: runner.os == 'Windows'
        run: pipx run maturin build --release --locked --out dist
      - name: Run the main job from the wheel
        run: |
          python -m pip install dist/*.whl
          python -I tests/packaging/main_job.py "$RUNNER_TEMP"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist
          if-no-files-found: error
