#!/usr/bin/env bash
# Measures the harness itself. docs/performance.md explains the rows, and --help the flags.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..
target=${CARGO_TARGET_DIR:-$root/target}
cargo build --quiet --release --locked --workspace --manifest-path "$root/Cargo.toml" --target-dir "$target"
exec "$target/release/harness-bench" "$@"
