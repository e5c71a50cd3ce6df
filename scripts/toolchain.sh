# shellcheck shell=bash
# Sourced by run.sh and test.sh, which set $root: makes sure that this checkout can be built.

fail() {
    echo "error: $*" >&2
    exit 1
}

check_toolchain() {
    local needed have
    command -v cargo >/dev/null || PATH=$PATH:$HOME/.cargo/bin
    command -v cargo >/dev/null ||
        fail "cargo is missing; install Rust with: curl --proto '=https' -sSf https://sh.rustup.rs | sh"
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "${root:?}/Cargo.toml")
    have=$(rustc --version 2>/dev/null | cut -d' ' -f2) ||
        fail "there is no Rust toolchain; install one with: rustup default stable"
    printf '%s\n' "$needed" "$have" | sort --version-sort --check=quiet ||
        fail "this needs Rust $needed, and rustc is $have; run: rustup update stable (rustup is at https://rustup.rs)"
    command -v cc >/dev/null ||
        fail "there is no C compiler to link with; run: sudo apt install build-essential (or: sudo dnf install gcc)"
}
