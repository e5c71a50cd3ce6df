# shellcheck shell=sh
# Runs in a container of Debian's essential packages, unpacked but not yet installed.
export DEBIAN_FRONTEND=noninteractive

install_packages() {
    dpkg --force-depends --force-unsafe-io --path-exclude='/usr/share/man/*' \
        --path-exclude='/usr/share/doc/*' --path-include='/usr/share/doc/*/copyright' --install "$@"
}

# No package may start its service.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
touch /var/lib/dpkg/status

# The others' scripts need the users and folders that these two set up.
install_packages /packages/essential/base-passwd_*.deb /packages/essential/base-files_*.deb
install_packages /packages/essential/*.deb
install_packages /packages/other/*.deb
rm -r /packages
