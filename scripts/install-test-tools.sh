#!/usr/bin/env bash
# Installs what `./test.sh --full` tests against. It uses apt as root, and otherwise says what to run.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..
# shellcheck source=scripts/toolchain.sh
. "$root/scripts/toolchain.sh"

docker info >/dev/null || fail "the full tests need a Docker engine that this user may use"

declare -A packages=([chromium]=chromium [docker-registry]=docker-registry [nzbget]=nzbget [shellcheck]=shellcheck)
docker compose version >/dev/null 2>&1 || packages[docker-compose]=docker-compose
missing=()
for program in "${!packages[@]}"; do
    command -v "$program" >/dev/null || missing+=("${packages[$program]}")
done
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
if ((${#missing[@]})); then
    ((EUID == 0)) || fail "the full tests need more programs; run: sudo apt install ${missing[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
fi

tools=$root/target/test-tools
[[ -x $tools/bin/pip ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/tests/requirements.txt"
