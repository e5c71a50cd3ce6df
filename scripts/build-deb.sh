#!/usr/bin/env bash
# Builds a Debian package, and prints its path. It takes `cargo install cargo-deb`.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

share=${CARGO_TARGET_DIR:-target}/release/share
./run.sh manual "$share/man"
for shell in bash zsh fish; do
    ./run.sh completions "$shell" >"$share/$shell"
done
cargo deb --no-build --package nntp-bench
