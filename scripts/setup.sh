#!/usr/bin/env bash
# Installs what a Debian machine lacks, then the npm dependencies, and builds. Safe to run again.
#
#   scripts/setup.sh [run|tests|old-kernel]
#
# Other scripts source this one, because it may add a Node of its own to the PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# SQLite is compiled before Node 22.14, where no binary of it can be fetched.
packages=(fuse3 git python3 make g++)
for_tests=(attr bubblewrap cargo chromium e2fsprogs git-lfs libfaketime libfuse3-dev patch perl pkgconf pre-commit procps
  python3-pygit2 python3-pytest rsync sqlite3 vim zip)
case "${1:-run}" in
  run) ;;
  tests) packages+=("${for_tests[@]}") ;;
  old-kernel) packages+=("${for_tests[@]}" kmod user-mode-linux) ;;
  *) echo 'usage: scripts/setup.sh [run|tests|old-kernel]' >&2 && exit 3 ;;
esac

oldest_node=20.19
private_node=${XDG_DATA_HOME:-$HOME/.local/share}/writefence/node

say() { echo "setup: $*" >&2; }
fail() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif has sudo; then
    sudo "$@"
  else
    fail "this needs root, and there is no sudo. Run it as root, then try again: $*"
  fi
}

install_missing() {
  local package missing=()
  has apt-get || { say "this is not Debian, so these are left to you: $*" && return; }
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

is_new_enough() { printf '%s\n' "$oldest_node" "$1" | sort --check=quiet --version-sort; }
has_node() { has node && has npm && is_new_enough "$(node -p process.versions.node)"; }
debian_node() { LC_ALL=C apt-cache policy nodejs 2>/dev/null | sed -n 's/^ *Candidate: \([0-9]\)/\1/p'; }

# The official build goes into a folder of its own, so a Node that other programs rely on stays as it is.
download_node() (
  releases=${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/latest-v22.x
  say "Node $oldest_node or later is needed. Fetching one from $releases into $private_node"
  install_missing ca-certificates curl
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  architecture=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
  curl -fsSL "$releases/SHASUMS256.txt" | grep -- "-linux-$architecture\.tar\.gz$" >checksum ||
    fail "found no Node for $architecture there. Install Node $oldest_node or later, then try again"
  read -r _ archive <checksum
  curl -fsSLO "$releases/$archive"
  sha256sum --check --quiet checksum
  mkdir -p "$private_node"
  tar xf "$archive" -C "$private_node" --strip-components=1 --no-same-owner
)

provide_node() {
  has_node && return
  # Debian 13 has a Node that will do. Debian 12 does not.
  if [[ ! -d $private_node ]] && is_new_enough "$(debian_node)"; then install_missing nodejs npm; fi
  has_node && return
  export PATH=$private_node/bin:$PATH
  has_node || download_node
  hash -r
  say "to use this Node in your own shell: export PATH=$private_node/bin:\$PATH"
}

has_dependencies() {
  # A linked folder belongs to another checkout, and npm ci would empty it.
  [[ -L node_modules ]] && return
  [[ node_modules/.package-lock.json -nt package-lock.json ]]
}

install_missing "${packages[@]}"
# Only root can unmount without this link, which a Debian that has never booted lacks.
[[ -e /etc/mtab ]] || as_root ln -s ../proc/self/mounts /etc/mtab
provide_node
if has_dependencies; then
  sh scripts/provide-sqlite.sh
  npm run --silent build
else
  say 'installing the npm dependencies and building, which can take a few minutes'
  npm ci --include=dev --no-audit --no-fund >&2
fi
