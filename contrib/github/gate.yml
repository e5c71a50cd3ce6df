# For a client's own repository: tests a pull request's image against its base's. Set CLIENT, and the
# repository variable NNTP_BENCH_GIT to nntp-bench's git URL.
name: Performance gate

on: pull_request

permissions:
  contents: read

env:
  CLIENT: rustnzb

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          path: candidate
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: baseline
      - run: docker build --tag client:baseline baseline && docker build --tag client:candidate candidate
      - name: Install nntp-bench
        env:
          SOURCE: ${{ vars.NNTP_BENCH_GIT }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$SOURCE" nntp-bench
      - name: Compare the two
        run: |
          code=0
          nntp-bench gate --client "$CLIENT" --baseline client:baseline --candidate client:candidate --no-trace || code=$?
          cat results/*.md >>"$GITHUB_STEP_SUMMARY"
          # Noise may leave it open. A reason means that some legs could not be measured at all.
          if [ "$code" = 3 ] && jq --exit-status '.gate != null and .gate.reason == null' results/comparison_*.json; then
            echo "::warning::The performance gate was inconclusive."
          else
            exit "$code"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: results
