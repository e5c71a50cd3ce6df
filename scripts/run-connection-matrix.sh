#!/usr/bin/env bash
# Download, repair, unpack and API scenarios at 1 GiB, on 8 to 100 connections. Extra flags go to every run.
set -euo pipefail
# shellcheck source=scripts/matrix.sh
. "$(dirname "$(readlink -f "$0")")/matrix.sh"

for connections in 8 20 50 100; do
    point "$connections-connections" --connections "$connections" --size 1GiB \
        --scenarios raw,par2-basic,par2-high-loss,direct-unpack,archive-zip,archive-7z,api-validation
done
finish
