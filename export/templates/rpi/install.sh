#!/bin/sh
# Installs, upgrades or removes a pondear node on Raspberry Pi OS. It needs no network.
set -eu
umask 022

usage="Usage: sudo sh install.sh [--uninstall | --purge] [--root DIR]

With no option it installs or upgrades, and keeps the settings and the queue.
  --uninstall  remove the node, and keep its settings and its queue
  --purge      remove those too
  --root DIR   work on the system that is mounted at DIR, such as a card in a laptop"

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

action=install_node
root=
while [ $# -gt 0 ]; do
    case $1 in
    --uninstall) action=uninstall ;;
    --purge) action=purge ;;
    --root)
        [ -n "${2-}" ] && [ -f "$2/etc/passwd" ] || fail "--root takes the folder that holds the Pi's etc and usr."
        root=$(cd -- "$2" && pwd -P)
        root=${root%/}
        shift
        ;;
    -h | --help) echo "$usage" && exit ;;
    *) fail "There is no option $1.
$usage" ;;
    esac
    shift
done

bundle=$(cd -- "$(dirname -- "$0")" && pwd)
unit=pondear-node.service
program=$root/opt/pondear
settings=$root/etc/pondear
state=$root/var/lib/pondear
link=$root/usr/local/bin/pondear
link_target=../../../opt/pondear/pondear
users=$root/etc/sysusers.d/pondear.conf

# Whether the system that is being changed is the one that runs.
live() { [ -z "$root" ] && [ -d /run/systemd/system ]; }

units() { if [ -n "$root" ]; then systemctl --quiet --root="$root" "$@"; else systemctl --quiet "$@"; fi; }

# Copies the bundle beside the old program, so that a damaged bundle or a full card leaves that one running.
stage() {
    cd -- "$bundle"
    sha256sum --check --quiet --strict SHA256SUMS && [ -f node.conf ] ||
        fail "This bundle is incomplete or damaged. Copy the whole folder again."
    rm -rf -- "$program.new"
    mkdir -p -- "$program.new"
    { cut -c 67- SHA256SUMS && echo SHA256SUMS && echo node.conf; } |
        xargs -d '\n' cp --parents --no-preserve=mode -t "$program.new"
    chmod 755 "$program.new/pondear" "$program.new/install.sh"
    if [ -z "$root" ]; then
        /usr/bin/python3 -IS -m compileall -q "$program.new/lib" || true
        said=$(/usr/bin/python3 -IS "$program.new/pondear" node run "$program.new/model.pondear" \
            --source - --uplink stdout --state "$program.new/trial" </dev/null 2>&1) ||
            fail "The node does not run here, so nothing was replaced. $said"
        rm -rf -- "$program.new/trial"
        command -v arecord >/dev/null || echo "There is no arecord to hear a microphone. Install alsa-utils." >&2
    fi
    cd /
}

add_user() {
    mkdir -p -- "${users%/*}"
    printf '%s\n' 'u pondear - "pondear node" /var/lib/pondear' 'm pondear audio' 'm pondear dialout' >"$users"
    SYSTEMD_LOG_LEVEL=warning systemd-sysusers ${root:+"--root=$root"} pondear.conf
    group=$(awk -F: '$1 == "pondear" { print $3 }' "$root/etc/group")
}

add_settings() {
    install -d -m 2750 -g "$group" "$settings"
    if [ ! -e "$settings/node.conf" ]; then
        install -m 640 -g "$group" "$program/node.conf" "$settings/node.conf"
    elif ! cmp -s "$program/node.conf" "$settings/node.conf"; then
        echo "Kept your /etc/pondear/node.conf. This bundle's is /opt/pondear/node.conf."
    fi
    if [ -f "$settings/model.pondear" ] && [ ! -L "$settings/model.pondear" ]; then
        echo "Kept your /etc/pondear/model.pondear. This bundle's is /opt/pondear/model.pondear."
    else
        ln -sfn ../../opt/pondear/model.pondear "$settings/model.pondear"
    fi
}

install_node() {
    stage
    add_user
    sync -f "$program.new"
    if live && [ -e "$root/etc/systemd/system/$unit" ]; then systemctl stop $unit; fi
    rm -rf -- "$program.old"
    [ ! -e "$program" ] || mv -- "$program" "$program.old"
    mv -- "$program.new" "$program"
    rm -rf -- "$program.old"
    add_settings
    mkdir -p -- "${link%/*}"
    [ -e "$link" ] || ln -sfn $link_target "$link"
    install -D -m 644 "$program/$unit" "$root/etc/systemd/system/$unit"
    units enable $unit
    sync -f "$program"
    if live; then
        systemctl daemon-reload
        systemctl restart $unit || fail "The node is installed, but does not start. See why: sudo pondear node check"
        echo "The node runs, and starts at every boot. Watch it: journalctl -fu pondear-node"
    else
        echo "The node is installed, and starts at every boot."
    fi
    echo "Its settings are in /etc/pondear/node.conf."
}

remove_program() {
    if [ -e "$root/etc/systemd/system/$unit" ]; then
        if live; then systemctl stop $unit; fi
        units disable $unit
    fi
    [ "$(readlink "$link")" != $link_target ] || rm -- "$link"
    rm -rf -- "$program" "$program.new" "$program.old" "$root/etc/systemd/system/$unit" "$users"
    if live; then systemctl daemon-reload; fi
}

uninstall() {
    remove_program
    echo "The node is removed. Its settings stay in /etc/pondear, and its queue in /var/lib/pondear."
}

purge() {
    remove_program
    rm -rf -- "$settings" "$state"
    if grep -q '^pondear:.*:pondear node:' "$root/etc/passwd"; then userdel ${root:+--prefix "$root"} pondear; fi
    echo "The node is removed, with its settings and its queue."
}

[ "$(id -u)" = 0 ] || fail "It must run as root: sudo sh $0"
[ ! -e "$program" ] || [ -f "$program/$unit" ] || fail "$program holds something else. Move it away."
$action
