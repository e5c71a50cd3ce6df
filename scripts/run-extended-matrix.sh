#!/usr/bin/env bash
# Raw downloads of 1, 5 and 20 GiB, and 5 GiB under LOW_MEMORY_LIMIT. Extra flags go to every run.
set -euo pipefail
# shellcheck source=scripts/matrix.sh
. "$(dirname "$(readlink -f "$0")")/matrix.sh"

for size in 1GiB 5GiB 20GiB; do
    point "$size" --scenarios raw --size "$size"
done
point 5GiB-low-memory --scenarios raw --size 5GiB --memory-limit "${LOW_MEMORY_LIMIT:-512MiB}"
finish
