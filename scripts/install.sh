# shellcheck shell=bash
# The sources that scripts/with-tools installs from. Each fails when the machine lacks it.

# Postgres refuses to run as root, and the account it runs as instead cannot enter root's home.
if [[ $EUID == 0 ]]; then
  tools=${TEST_TOOLS:-/var/cache/mcp-durable-tools}
else
  tools=${TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mcp-durable-tools}
fi
mkdir -p "$tools/bin"

have() { command -v "$1" >/dev/null; }
note() { echo "Installing $*" >&2; }

missing() {
  echo "error: $1 is missing. Install it, or install micromamba and this script will." >&2
  exit 1
}

# conda_prefix FOLDER SPEC...
conda_prefix() {
  local prefix=$1
  shift
  [[ -f $prefix/.installed ]] && return
  have micromamba || return
  note "$*"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || exit
  touch "$prefix/.installed"
}

# from_conda PACKAGE PROGRAM
from_conda() {
  conda_prefix "$tools/$1" "$1" && ln -sf "$tools/$1/bin/$2" "$tools/bin/$2"
}

# Unpacks a package and the dependencies that the machine lacks, without needing root.
from_debian() {
  have apt-get || return
  note "$1"
  local apt=$tools/apt package
  local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=1)
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  apt-get "${options[@]}" update >&2 || exit
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends "$1" >&2 || exit
  for package in "$apt"/archives/*.deb; do [[ ! -e $package ]] || dpkg --extract "$package" "$tools/debian" || exit; done
  rm -rf "$apt"
}

from_brew() { have brew && brew install "$1" >&2; }

# from_system PACKAGE PROGRAM
from_system() {
  if from_debian "$1"; then
    local libraries=("$tools"/debian/usr/lib/*-linux-*) program=("$tools"/debian/usr/*bin/"$2")
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "${libraries[0]}" "${program[0]}" >"$tools/bin/$2"
    chmod +x "$tools/bin/$2"
  else
    from_brew "$1" || { echo "error: $1 is missing. Install it with your package manager." >&2 && exit 1; }
  fi
}

# Debian's launcher looks for the browser under /usr, so this writes one for the unpacked copy.
unpack_chromium() {
  from_debian chromium && from_debian fonts-inter || return
  local libraries=("$tools"/debian/usr/lib/*-linux-*)
  echo "<fontconfig><dir>$tools/debian/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir prefix='xdg'>fontconfig</cachedir></fontconfig>" >"$tools/fonts.conf"
  printf '#!/bin/sh\nFONTCONFIG_FILE="%s" LD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$tools/fonts.conf" \
    "${libraries[0]}:${libraries[0]}/pulseaudio:$tools/debian/${libraries[0]#*/debian/usr/}" \
    "$tools/debian/usr/lib/chromium/chromium" >"$tools/bin/chromium"
  chmod +x "$tools/bin/chromium"
}
