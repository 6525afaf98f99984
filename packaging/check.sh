#!/usr/bin/env bash
# Installs Tocsin as a user and as an operator would, and runs the demo each time with no source tree in reach.
# The packages are in build-package/.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly demo=share/doc/tocsin/examples/demo/ssh-guard.toml
as_root=()
((EUID == 0)) || as_root=(sudo)
scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/tocsin-check.XXXXXX")
trap '"${as_root[@]}" rm -rf --one-file-system "$scratch"' EXIT

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$scratch/log" 2>&1 || {
        tail -n 50 "$scratch/log" >&2
        echo "check: failed: $*" >&2
        return 1
    }
}

# expect_alert WHAT COMMAND...
expect_alert() {
    quietly "${@:2}"
    if ! grep -q '"status":"firing".*5 failed logins from 203.0.113.7' "$scratch/log"; then
        cat "$scratch/log" >&2
        echo "check: $1 did not raise the demo's alert" >&2
        return 1
    fi
    echo "check: $1 runs the demo"
}

check_prefix() {
    local clone=$scratch/clone prefix=$scratch/prefix
    quietly git clone "file://$PWD" "$clone"
    quietly meson setup "$clone/build" "$clone" "--prefix=$prefix" -Dtests=disabled
    quietly meson install -C "$clone/build"
    rm -rf "$clone"
    expect_alert "a clone installed to a prefix" env --chdir=/ "$prefix/bin/tocsin" run "$prefix/$demo"
}

# Its mounts end with the command.
in_root() {
    "${as_root[@]}" unshare --mount "--mount-proc=$scratch/root/proc" chroot "$scratch/root" \
        env DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 TMPDIR=/tmp "$@"
}

check_package() {
    local root=$scratch/root release
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    quietly "${as_root[@]}" env "PATH=$PATH:/usr/sbin" debootstrap --variant=minbase "$release" "$root" \
        ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    cp build-package/*.deb "$root/tmp"
    # The program first and alone, so that no other package can bring what it forgot to ask for.
    quietly in_root sh -c 'apt-get update && apt-get install -y --no-install-recommends /tmp/tocsin_*.deb'
    expect_alert "the package in a clean $release root" in_root runuser -u tocsin -- tocsin run "/usr/$demo"

    quietly in_root sh -c 'apt-get install -y --no-install-recommends /tmp/libtocsin1_*.deb /tmp/libtocsin-dev_*.deb \
        gcc libc6-dev pkgconf systemd'
    # shellcheck disable=SC2016
    quietly in_root sh -c 'cd /tmp && echo "int main(void) { return 0; }" |
        cc -x c -include tocsin.h - -Wl,--no-as-needed $(pkgconf --cflags --libs tocsin) && ./a.out'
    echo "check: a program links against the packaged library"
    quietly in_root systemd-analyze verify --man=no tocsin@demo.service
    echo "check: systemd-analyze accepts the unit"
    quietly in_root apt-get purge -y tocsin libtocsin1 libtocsin-dev
}

check_prefix
check_package
