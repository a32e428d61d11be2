#!/usr/bin/env bash
# Installs the last commit as a user would, outside the checkout, under several versions of Node and npm, and puts it
# to work. It needs root, micromamba and the npm registry, and takes some minutes, because Node 20 compiles SQLite.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
((EUID == 0)) || { echo 'check-install.sh changes users, so run it as root' >&2 && exit 3; }
command -v micromamba >/dev/null || { echo 'check-install.sh gets its Nodes with micromamba' >&2 && exit 3; }

scratch=$(realpath "$(mktemp -d)")
clean_up() {
  cd /
  if grep -qF " $scratch/copy fuse" /proc/self/mounts; then writefence unmount --force "$scratch/copy"; fi
  rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
chmod 755 "$scratch"
cd "$scratch"
export XDG_STATE_HOME=$scratch/state npm_config_audit=false npm_config_fund=false
export GIT_{AUTHOR,COMMITTER}_NAME=check GIT_{AUTHOR,COMMITTER}_EMAIL=check@example.com

step() { printf '\n== %s\n' "$*"; }

# Puts that Node and that npm first on the PATH. They lie where every user can reach them.
use() {
  local node=$scratch/node-$1 npm=$scratch/npm-$2
  [[ -d $node ]] || micromamba create --quiet -y -p "$node" -c conda-forge "nodejs=$1"
  [[ -d $npm ]] || PATH=$node/bin:$PATH npm install --silent --global --prefix "$npm" "npm@$2"
  PATH=$scratch/installed/bin:$npm/bin:$node/bin:$first_path
}

# Runs `npm install --global` into an empty prefix.
install_anew() {
  local start=$SECONDS
  step "Node $(node --version), npm $(npm --version 2>/dev/null): npm install --global $*"
  rm -rf "$scratch/installed"
  npm install --global --prefix "$scratch/installed" --loglevel=error "$@"
  echo "Installed in $((SECONDS - start)) s"
}

without_compiler() { PATH=$scratch/no-compiler:$PATH "$@"; }

check_main_job() {
  local home
  home=$(mktemp -d -p "$scratch")
  bash main-job.sh "$home/as-root"
  chown nobody "$home"
  "$project/scripts/lib/with-fuse-for-all.sh" setpriv --reuid nobody --regid nogroup --clear-groups \
    env -i PATH="$PATH" HOME="$home" bash main-job.sh "$home/as-nobody"
}

first_path=$PATH
git_url=git+file://$scratch/source
mkdir no-compiler
for tool in cc c++ gcc g++ make; do ln -s /bin/false "no-compiler/$tool"; done
# The checkout may lie in a home that other users cannot enter.
install "$project/scripts/lib/main-job.sh" .
git clone -q "$project" source
git clone -q "$project" copy

use 24 12
tarball=$scratch/$(cd source && npm pack --silent --pack-destination "$scratch" | tail -n 1)

for versions in '22 10' '24 11' '24 12'; do
  use "${versions% *}" "${versions#* }"
  without_compiler install_anew --ignore-scripts "$tarball"
  check_main_job
  without_compiler install_anew "$tarball"
  check_main_job
  without_compiler install_anew --install-links --allow-git=all "$git_url"
  check_main_job
  git -C source clean -qxdf
  (cd source && without_compiler install_anew --install-links .)
  check_main_job
done

use 20 11
install_anew "$tarball"
check_main_job

install_anew --ignore-scripts "$tarball"
step 'Without its binding, mount names a cure, and that works'
mkdir empty
if writefence mount empty 2>failure; then writefence unmount empty && exit 1; fi
cure=$(sed -n 's/.*Run `\(.*\)`.*/\1/p' failure)
[[ $(writefence -C empty doctor) == *"$cure"* ]]
bash -c "$cure"
check_main_job

use 24 11
step 'A fenced session works on a mounted copy of this project'
writefence -C copy run --name developer --write src -- bash -euc '
  npm ci
  echo "// An edit." >>src/common/text.ts
  npm run build
  npm run test:unit
  git commit -qam "An edit"'
[[ $(git -C copy show --format= --name-only) == src/common/text.ts ]]
[[ -z $(git -C copy status --porcelain) ]]
writefence -C copy export >ledger.jsonl
if grep '"outcome":"refused"' ledger.jsonl; then exit 1; fi

step "All passed. The session left $(wc -l <ledger.jsonl) records, and no refusal"
