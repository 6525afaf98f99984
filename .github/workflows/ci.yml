name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    name: Debian ${{ matrix.debian }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        debian: [12, 13]
    container:
      image: debian:${{ matrix.debian }}
      # An init reaps what killed jobs leave behind, and LeakSanitizer traces its own threads.
      options: --init --cap-add SYS_PTRACE
    steps:
      # Without git the checkout is a plain archive, in which the linters would find no files.
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # For DuckDB, pyarrow and deltalake. Debian 13 shows that all else builds and passes without them.
      - if: matrix.debian == 12
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: .ci/run
