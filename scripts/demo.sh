#!/usr/bin/env bash
# Sets everything up, then shows three scripted agents sharing a sample repository. All of it is in a scratch folder.
source "$(dirname "$0")/setup.sh" run

scratch=$(realpath "$(mktemp -d)")
tree=$scratch/shop
clean_up() {
  cd /
  if grep -qF " $tree fuse" /proc/self/mounts; then writefence unmount --force "$tree" || fusermount3 -uz "$tree"; fi
  rm -rf "$scratch"
}
trap clean_up EXIT

mkdir "$scratch/bin"
ln -s "$PWD/dist/cli/main.js" "$scratch/bin/writefence"
export PATH=$scratch/bin:$PATH XDG_STATE_HOME=$scratch/state GIT_CONFIG_GLOBAL=/dev/null GIT_PAGER=cat
export GIT_{AUTHOR,COMMITTER}_NAME=demo GIT_{AUTHOR,COMMITTER}_EMAIL=demo@example.com

# Prints a command as one would type it, and runs it.
show() {
  echo "\$ $1"
  eval "$1"
}
heading() { printf '\n# %s\n' "$1"; }

mkdir -p "$tree"/{src/api,src/web,docs}
cd "$tree"
echo "export const routes = ['/products'];" >src/api/routes.js
echo "export const pages = ['Products'];" >src/web/pages.js
echo 'The shop lists Products.' >docs/guide.md
printf '%s\n' 'api: products' 'web: products' >features.yml
echo 'progress.log' >.gitignore
echo '{ "shared": ["progress.log", "features.yml"] }' >.writefence.json
git init -q -b main
git add -A
git commit -qm 'Start the shop'

# The agents know nothing of writefence. They meet twice, so that all three are live and have uncommitted work.
cat >"$scratch/bin/agent" <<'AGENT'
#!/usr/bin/env bash
set -eu
name=$1 file=$2
meet() {
  echo "$name $1" >>progress.log
  until (($(grep -c " $1$" progress.log) == 3)); do ((SECONDS < 30)) && sleep 0.05 || exit 1; done
}
sed -i "s/products/orders/; s/Products/Orders/" "$file"
echo "[$name] edited $file"
if [[ $name != docs ]]; then
  sed -i "/^$name:/s/products/orders/" features.yml
  echo "[$name] edited its line of features.yml"
fi
meet edited
if [[ $name == web ]]; then
  echo "[$name] echo '// mine now' >> src/api/routes.js"
  bash -c "echo '// mine now' >> src/api/routes.js" && exit 1
fi
meet ready
git add -A && git commit -qm "$name: switch to orders"
echo "[$name] git add -A && git commit"
AGENT
chmod +x "$scratch/bin/agent"

heading 'Mount the fence over a repository, in place'
cd "$scratch"
show 'writefence mount shop && cd shop'

heading "Run three agents at once. Two edit the same file, and one strays into another's folder"
agents=()
for agent in api:src/api/routes.js web:src/web/pages.js docs:docs/guide.md; do
  name=${agent%%:*} file=${agent#*:}
  show "writefence run --name $name --write '${file%/*}/**' -- agent $name $file &"
  agents+=($!)
done
for agent in "${agents[@]}"; do wait "$agent"; done

heading "The stray write changed nothing, and each commit holds its own agent's work alone"
show 'cat src/api/routes.js'
show 'git log -3 --format=%s --name-only | grep .'

heading 'Both lines of features.yml were changed before either commit, yet each commit has only its own'
show "git log -2 -U0 --format=%s features.yml | grep -E '^[-+]?(api|web):'"
show 'cat features.yml'

heading 'The ledger knows who did what'
show 'writefence log'
show 'writefence export | grep refused'

heading 'Unmount. The tree is an ordinary folder that holds all the work'
show 'cd .. && writefence unmount shop'
show 'git -C shop status'
