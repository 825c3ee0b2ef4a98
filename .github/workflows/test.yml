name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      # These need no particular shell, no /proc and no GNU tools.
      PORTABLE_TESTS: >-
        tests/output tests/terminal/test_keys.py tests/session/test_outbox.py tests/test_settings.py
        tests/tools/test_reference.py
    steps:
      - name: Keep line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Set up through the launcher, and try a terminal
        run: python bin/bgterm doctor

      - name: Every check
        if: runner.os == 'Linux'
        run: .ci/run

      - name: Install the test tools
        if: runner.os != 'Linux'
        run: python -m pip install --no-deps -r locks/dev.txt .

      - name: The portable tests
        if: runner.os == 'macOS'
        run: xargs python -m pytest -q <<< "$PORTABLE_TESTS"

      - name: The portable tests and the Windows back end
        if: runner.os == 'Windows'
        # The test left out checks a file's Unix mode. On Windows the folder's DACL does that job.
        run: >-
          python -m pytest -q tests/process/windows (-split $env:PORTABLE_TESTS)
          --deselect tests/output/test_log.py::test_each_stream_has_a_private_file_of_raw_bytes
