#!/usr/bin/env bash
# Installs what `./test.sh --full` tests against. It uses apt as root, and otherwise says what to run.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..
# shellcheck source=scripts/toolchain.sh
. "$root/scripts/toolchain.sh"

docker info >/dev/null || fail "the full tests need a Docker engine that this user may use"

declare -A packages=([7zz]=7zip [nginx]=nginx-light [ip]=iproute2 [sshd]=openssh-server [systemd-analyze]=systemd)
for program in chromium curl docker-registry nzbget openssl par2 shellcheck unzip; do
    packages[$program]=$program
done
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

from_conda_forge() {
    local folder=$tools/$1
    shift
    [[ -d $folder ]] && return
    command -v micromamba >/dev/null || fail "the full tests take $* from conda-forge; install micromamba"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
}
from_conda_forge opensearch opensearch=3.5.0
from_conda_forge extras actionlint 'docker-compose=2.*'
ln -sf "$tools/extras/bin/actionlint" "$tools/bin/actionlint"
# Under another name, so that the system's own Compose is tested too.
ln -sf "$(find "$tools/extras" -name docker-compose -type f | head -n 1)" "$tools/bin/compose-2"

# These two are in Debian's non-free section, which the host's apt is left without.
PATH=$tools/bin:$PATH
if ! command -v rar >/dev/null || ! command -v unrar >/dev/null; then
    # shellcheck disable=SC2016 # These are apt's own variables.
    mirror=$(apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Label: Debian' 'Component: main' | head -n 1)
    [[ -n $mirror ]] || fail "the full tests need rar and unrar; install them"
    mkdir -p "$tools/apt/lists/partial"
    cd "$tools/apt"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror non-free" >sources.list
    private=(-qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/lists"
        -o Dir::Cache="$PWD" -o APT::Sandbox::User=root)
    apt-get "${private[@]}" update
    apt-get "${private[@]}" download rar unrar
    for package in ./*.deb; do
        dpkg-deb --extract "$package" files
    done
    cp files/usr/bin/rar "$tools/bin/rar"
    cp files/usr/bin/unrar-nonfree "$tools/bin/unrar"
fi
