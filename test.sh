#!/usr/bin/env bash
# Runs the tests that need neither Docker nor root. With --full, runs them all.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
# shellcheck source=scripts/toolchain.sh
. "$root/scripts/toolchain.sh"
cd "$root"
check_toolchain

case ${1-} in
"")
    cargo test --locked --workspace
    echo "Left out, because they need Docker, root or other programs (./test.sh --full runs them):"
    cargo test --locked --workspace -- --ignored --list 2>/dev/null | sed -n 's/^\(.*\): test$/  \1/p'
    ;;
--full)
    scripts/install-test-tools.sh
    PATH=$root/target/test-tools/bin:$PATH
    cargo test --locked --workspace --no-run
    # The tests that need Docker take turns and mostly wait, so the others run beside them.
    cargo test --locked --workspace --no-fail-fast &
    others=$!
    status=0
    cargo test --locked --workspace --no-fail-fast -- --ignored || status=$?
    wait "$others"
    ((status == 0)) || exit "$status"
    for variable in RUSTNZB_IMAGE NZBFAST_IMAGE; do
        [[ -n ${!variable-} ]] || echo "$variable is not set, so that adapter was tested on sample replies only."
    done
    ;;
*) fail "usage: ./test.sh [--full]" ;;
esac
