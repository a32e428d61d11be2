#!/usr/bin/env bash
# Runs mount tests on Debian's user-mode Linux 6.1, whose FUSE caches differently from 6.6 and later.
#
#   scripts/on-linux-6.1.sh [vitest arguments]    by default, all of test/mount
#
# That kernel has no network. It sees this machine's files read-only, and has a disk of its own for /tmp.
source "$(dirname "$0")/setup.sh" old-kernel

modules=(/usr/lib/uml/modules/6.1.*)
if [[ ! -d ${modules[0]} ]]; then
  echo "this needs the package user-mode-linux of Debian 12, which has Linux 6.1" >&2
  exit 1
fi
(($#)) || set -- test/mount

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
truncate -s 8G "$scratch/disk"
/usr/sbin/mkfs.ext4 -q "$scratch/disk"
: >"$scratch/log"

# The checkout may lie in this machine's /tmp, so it is shown again once that is covered.
cat >"$scratch/init" <<INIT
#!/bin/bash
export PATH=$(dirname "$(command -v node)"):/usr/bin:/usr/sbin LANG=C.UTF-8 HOME=/tmp NO_COLOR=1 WRITEFENCE_SLOWNESS=10
$(env | grep '^WRITEFENCE_' | while read -r setting; do echo "export ${setting@Q}"; done)
mount -n -t proc proc /proc; mount -n -t sysfs sys /sys; mount -n -t devtmpfs dev /dev; mount -n -t tmpfs run /run
mkdir /dev/pts /dev/shm /run/host /run/project
mount -n -t devpts pts /dev/pts; mount -n -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd; ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -n -t hostfs none /run/host -o ${scratch@Q}; mount -n --bind ${PWD@Q} /run/project
mount -n /dev/ubda /tmp; chmod 1777 /tmp
insmod ${modules[0]}/kernel/fs/fuse/fuse.ko; insmod ${modules[0]}/kernel/drivers/block/loop.ko
cd /run/project
{ uname -sr; setsid node_modules/.bin/vitest run --configLoader runner --no-cache --maxWorkers 1 ${*@Q}; } >>/run/host/log 2>&1 </dev/null
echo \$? >/run/host/status; sync; echo o >/proc/sysrq-trigger; sleep 5
INIT
chmod +x "$scratch/init"

# It is several times as fast on one processor. It signals its whole process group when it ends.
processor=$(taskset -pc $$ | grep -o '[0-9]*$')
TMPDIR=/dev/shm setsid taskset -c "$processor" linux.uml mem=3G root=/dev/root rootfstype=hostfs rootflags=/ ro \
  "ubda=$scratch/disk" "init=$scratch/init" "uml_dir=$scratch" con=null con0=null,fd:1 quiet >"$scratch/console" 2>&1 </dev/null &
kernel=$!
trap 'kill -- "-$kernel" 2>/dev/null || true; rm -rf "$scratch"' EXIT
tail -n +1 -f --pid "$kernel" "$scratch/log" &
wait $!
[[ -s $scratch/status ]] || { cat "$scratch/console" >&2 && exit 1; }
exit "$(cat "$scratch/status")"
