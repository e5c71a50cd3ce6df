#!/usr/bin/env bash
# Fuzzes each parser, or those named, for FUZZ_SECONDS (default 600). It takes `cargo install --locked cargo-fuzz`.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

(($#)) || mapfile -t all < <(cargo fuzz list)
for target in "$@" "${all[@]}"; do
    # The parsers have no unsafe code, and without a sanitizer stable Rust will do.
    cargo fuzz run --sanitizer none --debug-assertions --release "$target" -- \
        -max_total_time="${FUZZ_SECONDS:-600}" -timeout=5 -dict=fuzz/words.dict -print_final_stats=1
done
