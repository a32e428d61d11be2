import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { output } from '../support/gits.js';
import { scratchTree } from '../support/tree.js';

const MODULES = fileURLToPath(new URL('../../node_modules', import.meta.url));

/** The test of each passes while `source` has 111. `intruder` is a new file that fails it. */
const PROJECTS = {
  make: {
    files: {
      '.gitignore': '*.o\napp\n',
      Makefile: 'test: app\n\t./app\napp: $(patsubst %.c,%.o,$(wildcard src/*.c lib/*.c))\n\tcc -o $@ $^\n',
      'lib/value.c': 'int value(void) { return 111; }\n',
      'src/main.c': 'int value(void);\nint main(void) { return value() != 111; }\n',
    },
    source: 'lib/value.c',
    intruder: ['lib/new.c', 'void _exit(int); __attribute__((constructor)) void early(void) { _exit(1); }'],
    command: 'make',
    rebuildsAll: /main\.c/,
  },
  cargo: {
    files: {
      '.gitignore': 'target\nCargo.lock\n',
      'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\nother = { path = "other" }\n',
      'other/Cargo.toml': '[package]\nname = "other"\nversion = "0.1.0"\n',
      'other/src/lib.rs': '',
      'src/lib.rs': 'pub fn value() -> u8 { 111 }\n',
      'tests/value.rs': 'extern crate app;\n#[test] fn it() { assert_eq!(app::value(), 111) }\n',
    },
    source: 'src/lib.rs',
    intruder: ['tests/new.rs', '#[test] fn it() { panic!() }'],
    command: 'cargo test --offline --tests',
    rebuildsAll: /Compiling other/,
  },
  pytest: {
    files: {
      '.gitignore': '.venv\n__pycache__\n',
      'src/app/__init__.py': 'value = 111\n',
      'tests/test_value.py': 'import app\ndef test_it(): assert app.value == 111\n',
    },
    // The line that `pip install -e` leaves.
    install: `python3 -m venv --without-pip --system-site-packages .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/app.pth`,
    source: 'src/app/__init__.py',
    intruder: ['tests/test_new.py', 'def test_it(): assert False'],
    command: '.venv/bin/python -m pytest',
  },
  vitest: {
    files: {
      '.gitignore': 'node_modules\n',
      'src/value.js': 'export default 111;\n',
      'src/value.test.js': `import value from './value.js';\ntest('it', () => expect(value).toBe(111));\n`,
    },
    install: `mkdir node_modules; ln -s ${MODULES}/vitest node_modules`,
    source: 'src/value.js',
    intruder: ['src/new.test.js', 'throw 1'],
    command: 'node node_modules/vitest/vitest.mjs run --globals',
  },
};

test.each([
  ['a source in a new folder', `mkdir lib/new; echo '${PROJECTS.make.intruder[1]}' > lib/new/new.c`],
  ['a new header', `echo '#define value() 0' > src/new.h; sed -i '1a#include "new.h"' src/main.c`],
  ['other flags', `echo 'CFLAGS += "-Dmain(x)=main(x) { return 1; } int old(x)"' >> Makefile; rm src/*.o`],
])('make builds again what another has built with %s', async (_, change) => {
  const { files } = PROJECTS.make;
  const Makefile = `CFLAGS = -MMD\n${files.Makefile.replace('lib/*.c', 'lib/*.c lib/*/*.c')}-include */*.d\n`;
  const tree = await scratchTree({ ...files, Makefile, '.gitignore': '*.[od]\napp\n' }, { git: true });
  const [a, b] = [await tree.agent('a'), await tree.agent('b')];
  await output(a, 'make');
  expect((await b.sh(`${change}; make app && sleep 2 && ! ./app`)).code).toBe(0);
  await output(a, 'writefence isolate -- make');
  // Having run the program does not keep it from linking that anew.
  await output(a, 'touch src/main.c; make app');
});

test.each(Object.keys(PROJECTS))(
  "%s runs none of another's code, and the tree's next run none of ours",
  async (name) => {
    const { files, install = 'true', source, intruder, command, rebuildsAll = /$^/ } = PROJECTS[name];
    const tree = await scratchTree(files, { git: true });
    await output(tree, install);
    const [a, b] = [await tree.agent('a'), await tree.agent('b')];
    const passes = async (who) => (await who.sh(command)).code === 0;
    const isolated = (before = 'true') => output(a, `writefence isolate -- sh -c '${before}; ${command}' 2>&1`);
    expect(await passes(b)).toBe(true);

    await output(b, `sed -i s/111/222/ ${source}`);
    expect(await passes(b)).toBe(false);
    for (const said of await Promise.all([isolated(), isolated()])) expect(said).not.toMatch(rebuildsAll);
    expect(await passes(b)).toBe(false);

    await output(b, `git checkout ${source}; echo '${intruder[1]}' > ${intruder[0]}`);
    expect(await passes(b)).toBe(false);
    const running = isolated('touch ~/began; until [ -e ~/go ]; do sleep .02; done');
    await b.sh(`until [ -e ~/began ]; do sleep .02; done; sed -i s/111/333/ ${source}; ${command}; touch ~/go`);
    await running;
  },
);
