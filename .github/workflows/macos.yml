# Builds and tests agentd on a Mac. It has never been run, so expect failures at first.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: macos-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: macos-15
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy

      # The tests' own scripts use GNU's options for these. Bash stays the system's 3.2, and
      # the programs that agentd itself runs stay the system's.
      - name: Install what the tests need
        run: |
          brew install coreutils findutils gnu-sed git-lfs
          mkdir "$RUNNER_TEMP/bin"
          for program in sed find timeout stat touch truncate head date sha256sum; do
            ln -s "$(command -v "g$program")" "$RUNNER_TEMP/bin/$program"
          done
          ln -s /bin/bash "$RUNNER_TEMP/bin/bash"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - name: Build, with Clippy
        env:
          RUSTC_WORKSPACE_WRAPPER: clippy-driver
          CLIPPY_ARGS: -Dwarnings
        run: |
          cargo test --locked --workspace --no-run
          echo "RUSTC_WORKSPACE_WRAPPER=$RUSTC_WORKSPACE_WRAPPER" >> "$GITHUB_ENV"
          echo "CLIPPY_ARGS=$CLIPPY_ARGS" >> "$GITHUB_ENV"

      - name: Check the launchd file
        run: plutil -lint release/agentd.plist

      # A shorter temporary folder keeps the tests' sockets within the limit on their paths.
      - name: Test
        env:
          TMPDIR: /private/tmp
        run: |
          ulimit -n 10240
          cargo test --locked --workspace --no-fail-fast

      - name: Show what Seatbelt refused
        if: failure()
        run: |
          log show --last 1h --style compact --predicate 'sender == "Sandbox"' | tail -n 500
