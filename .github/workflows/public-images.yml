name: Check the adapters against the public images

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"
  pull_request:
    paths: ["clients/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        client: [rustnzb, nzbfast, sabnzbd, nzbget]
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # Naming the image rules out the fallback to Debian's packages.
      - name: Check ${{ matrix.client }}
        env:
          CLIENT: ${{ matrix.client }}
        run: |
          image=$(sed -n 's/^reference = "\(.*\)"/\1/p' "clients/$CLIENT/adapter.toml")
          ./run.sh clients check "$CLIENT" --runtime docker --image "$CLIENT=$image"
