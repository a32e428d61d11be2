import { COMMON_FILE } from './busy-tree.mjs';

/** One session in so many commits. */
const COMMITTERS = 8;

/** Saves new files 15 times each, after a read, and edits 20 old ones. Then it renames, deletes, and is refused. */
const editing = (n, saves) => `mkdir -p own/s${n} src/p${n}/new; cd src/p${n}
  for ((i = 0; i < ${saves}; i++)); do
    f=new/$((i / 15)).ts text=
    [[ -e $f ]] && { read -rd '' text < $f || :; }
    printf '%s\\n' "$text" "export const s${n}_$i = $i;" > $f
  done
  for f in $(find . -name 'f*.ts' | sort | sed -n 1,20p); do sed -i '1i// s${n}' $f; done
  for i in {1..10}; do echo $i > new/draft$i; echo $i > new/junk$i; mv new/draft$i new/kept$i; done; rm new/junk*
  for i in {1..20}; do ! echo no > ../../src/p${n === 0 ? 1 : 0}/theirs$i; done`;

/** What each of a tree's sessions has done in a day. Most of it is still unfinished. */
export async function doDaysWork(shells, saves) {
  await Promise.all(shells.map((shell, n) => shell.run(editing(n, saves))));
  await shells[0].run(`seq 1000 > ${COMMON_FILE}; git add -A; git commit -qm common; git tag start`);
  for (const [n, shell] of shells.entries()) {
    await shell.run(`sed -i '${10 * n + 5}s/$/ s${n}/' ${COMMON_FILE}`);
    if (n % COMMITTERS === 1) await shell.run(`git add -A; git commit -qm s${n}`);
  }
}
