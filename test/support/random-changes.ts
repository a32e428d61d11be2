// Seeded shell commands that change a small tree in every way. The names come from a few, so that most commands work.

const FOLDERS = ['', 'src/', 'src/deep/', 'lib/', 'out/', 'out/sub/', 'dist/', 'vendor/', 'vendor/repo/', 'new/'];
const CACHES = ['node_modules/', '.cache/'];
const FILES = ['a', 'b', 'c', 'a.tmp', 'a~', '.a.secret'];

/** Makes the tree in the working directory. */
export const FURNISH = `
  mkdir -p src/deep lib/empty out/sub vendor/repo node_modules .cache
  for f in a b src/a src/c src/deep/a lib/b out/a out/sub/b vendor/repo/a vendor/repo/b node_modules/a; do seq 3 | sed "s,$, $f," > $f; done
  ln a lib/a; ln out/a out/b; ln -s src/a c; ln -s ../a out/c; chmod 700 src/deep; chmod 755 b; mkfifo lib/c
  (cd vendor/repo && git init -q --template= && git add a && git commit -qm start)`;

export function randomChanges(random, count) {
  const pick = (items) => items[random(items.length)];
  const inFolder = () => (random(12) === 0 ? pick(CACHES) : pick(FOLDERS));
  const file = () => inFolder() + pick(FILES.slice(0, random(4) === 0 ? 6 : 3));
  const folder = () => (random(12) === 0 ? `${pick(CACHES)}moved` : pick(FOLDERS.slice(1)).slice(0, -1));
  const text = () => `text${random(1000)}`;
  // Opening the pipe would wait for ever, and a link may lead out of the tree.
  const ifPlain = (name, command) => `[ -p ${name} -o -L ${name} ] || ${command(name)}`;
  const commands = [
    () => ifPlain(file(), (name) => `echo ${text()} > ${name}`),
    () => ifPlain(file(), (name) => `echo ${text()} >> ${name}`),
    () => ifPlain(file(), (name) => `sed -i '1s/$/ ${text()}/' ${name}`),
    () => ifPlain(file(), (name) => `printf X | dd of=${name} bs=1 seek=2 conv=notrunc`),
    () => ifPlain(file(), (name) => `truncate -s ${random(20)} ${name}`),
    () => ifPlain(file(), (name) => `chmod ${pick([600, 644, 755])} ${name}`),
    () => ifPlain(file(), (from) => ifPlain(file(), (to) => `cp ${from} ${to}`)),
    () => `rm ${file()}`,
    () => `mv -T ${file()} ${file()}`,
    () => `mv -T ${file()} ${file()}`,
    () => `ln -fT ${file()} ${file()}`,
    () => `ln -sfT ${pick(FILES)} ${file()}`,
    () => `mkfifo ${file()}`,
    () => `mkdir -p ${folder()}`,
    () => `chmod ${pick([700, 750, 755])} ${folder()}`,
    () => `rm -rf ${folder()}`,
    () => `mv -T ${folder()} ${folder()}`,
    () => `mv -T ${folder()} ${folder()}`,
    () => `mv -T ${folder()} ${pick(FOLDERS)}${pick(['a', 'sub', 'deep'])}`,
    () =>
      pick([
        `rm -rf copy; cp -aT ${folder()} copy`,
        `rm -rf out/copy; cp -aT ${pick(['src', 'lib', 'vendor'])} out/copy`,
      ]),
    () => `git init -q --template= ${folder()}`,
    () => `(cd ${folder()} && [ -d .git ] && git commit -q --allow-empty -m ${text()})`,
    () =>
      pick([
        `rm -rf ${folder()}/.git`,
        `mv -T ${folder()}/.git ${folder()}/.git`,
        `echo '#' >> ${folder()}/.git/config`,
      ]),
  ];
  return Array.from({ length: count }, () => pick(commands)());
}
