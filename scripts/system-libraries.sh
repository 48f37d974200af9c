#!/bin/sh
# Makes sure that Linux has what Qt and OpenGL need, plus the Debian packages given as arguments.
set -eu
[ "$(uname)" = Linux ] || exit 0
if ! command -v dpkg-query >/dev/null; then
    echo "If no window opens, install Mesa, fontconfig, libxkbcommon-x11, the xcb-util libraries and Xvfb."
    exit 0
fi

missing=""
for package in "$@" libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-bin libxkbcommon-x11-0 libdbus-1-3 \
    libfontconfig1 fonts-dejavu-core libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 \
    libxcb-render-util0 libxcb-shape0 libxcb-xinerama0; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq$missing"
if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    echo "System libraries are missing. Run this, then try again:" >&2
    echo "sudo apt-get update && sudo apt-get install -y$missing" >&2
    exit 1
fi
