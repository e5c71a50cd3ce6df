#!/usr/bin/env bash
# Builds nntp-bench if it needs to, and runs it: ./run.sh [FLAGS] for `run`, or ./run.sh COMMAND ...
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
# shellcheck source=scripts/toolchain.sh
. "$root/scripts/toolchain.sh"

[[ $(uname -s) == Linux ]] || fail "nntp-bench builds on Linux; elsewhere, run it in a container (see compose/README.md)"
check_toolchain
[[ $# -gt 0 && $1 != -* ]] || set -- run "$@"

target=${CARGO_TARGET_DIR:-$root/target}
quiet=(--quiet)
[[ -x $target/release/nntp-bench ]] || quiet=()
cargo build "${quiet[@]}" --release --locked --bin nntp-bench --manifest-path "$root/Cargo.toml" --target-dir "$target"
exec "$target/release/nntp-bench" "$@"
