# Compares the clients whenever one has a new release. Set the repository variable NNTP_BENCH_GIT to
# nntp-bench's git URL. A shared runner is noisy; for figures to publish, use one of your own.
name: Scheduled comparison

on:
  workflow_dispatch:
  schedule:
    - cron: "23 3 * * *"

permissions:
  contents: read

concurrency: comparison

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - name: Install nntp-bench
        env:
          SOURCE: ${{ vars.NNTP_BENCH_GIT }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$SOURCE" nntp-bench
      # It holds the earlier runs, and which releases they were of.
      - uses: actions/cache/restore@v4
        with:
          path: results
          key: results-${{ github.run_id }}
          restore-keys: results-
      - run: nntp-bench watch --once --runtime docker --size 2GiB --rounds 8 --no-trace
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
