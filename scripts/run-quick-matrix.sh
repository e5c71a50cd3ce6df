#!/usr/bin/env bash
# Raw downloads of 1 and 5 GiB, with no memory limit. Extra flags go to every run.
set -euo pipefail
# shellcheck source=scripts/matrix.sh
. "$(dirname "$(readlink -f "$0")")/matrix.sh"

export API_TRANSPORT=${API_TRANSPORT:-network}
for size in 1GiB 5GiB; do
    point "$size" --scenarios raw --size "$size"
done
finish
