#!/bin/sh
# Gives this installation a SQLite binding that the Node on the PATH can load. npm runs it after installing.
#
# better-sqlite3 13 ships binaries, which need Node-API 10 (Node 22.14). Where they do not load, this builds version 12.
# That is no dependency, because npm would then build it under every Node. src/ledger/sqlite.ts chooses between the two.
set -eu
cd "$(dirname "$0")/.."
built=$PWD/node_modules/.built-sqlite

loads() { node -e 'require(process.argv[1])(":memory:")' "$1" 2>/dev/null; }

if [ "$(node -p process.versions.napi)" -ge 10 ] && loads better-sqlite3; then exit; fi
if loads "$built/lib/node_modules/better-sqlite3"; then exit; fi

echo "writefence: installing SQLite for Node $(node --version), which may compile for a few minutes" >&2
rm -rf "$built"
npm install --global --prefix "$built" --ignore-scripts=false --allow-scripts=better-sqlite3 better-sqlite3@12.11.1 >&2
