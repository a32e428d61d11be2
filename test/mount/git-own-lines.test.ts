import { describe, expect, test } from 'vitest';
import {
  configured,
  expectEachFailsWhole,
  FILES_OF_HEAD,
  GITS,
  hook,
  numbered,
  output,
  PAUSE,
  paused,
  repository,
  resume,
  wordsIn,
} from '../support/gits.js';
import { succeeded } from '../support/tree.js';

describe.each(GITS)('git acts on the caller’s own work, with %s', (git) => {
  async function pair(setUp = 'true', aOptions = []) {
    const tree = await repository(git, `${numbered('n')}; ${setUp}`);
    const [a, b] = await Promise.all([tree.agent('A', ...aOptions), tree.agent('B')]);
    const inHead = async (file = 'n') => wordsIn(await output(tree, `git show HEAD:${file}`));
    return { tree, a, b, inHead, inTree: (file = 'n') => wordsIn(tree.read(file)) };
  }
  const why = (who) => output(who, 'cat .writefence/why');

  test('each commits its own lines, whoever stages first, and is told what was left', async () => {
    const { tree, a, b, inHead } = await pair();
    succeeded(await b.sh('sed -i s/^5$/B/ n; echo B1 >> n; echo B > b/new; git add -A'));
    succeeded(await a.sh('sed -i s/^6$/A/ n; echo A1 >> n; git add -A'));
    succeeded(await b.sh('echo B2 >> n; git add n'));
    expect(await output(a, `git commit -qm A; ${FILES_OF_HEAD}; git status --porcelain`)).toBe('n\n M n\n?? b/new\n');
    expect(await inHead()).toBe('A A1');
    expect(await why(a)).toMatch(/git add left out .*b\/new \(unfinished work of B\), n \(unfinished work of B\)/);
    expect((await tree.json('who', 'n')).unfinished.map(({ session }) => session)).toEqual(['B']);
    expect(await output(b, 'git commit -qm B; git status --porcelain')).toBe('');
    expect(await inHead()).toBe('B A B1 A1 B2');
  });

  test('git need not read what it is to leave out, and still finds it changed afterwards', async () => {
    const { tree, a, b } = await pair(
      `seq 20 > m; touch -d '1 minute ago' m; git add m; git commit -qm m; touch -r m .git/index; git config core.trustctime false
      git config filter.note.clean 'echo %f >> ../read; cat'; echo '[mn] filter=note' > .git/info/attributes`,
    );
    // As if within the second in which it was staged, m keeps its time and size.
    succeeded(await b.sh('printf B 1<> n; touch -r m ../time; printf B 1<> m; touch -r ../time m'));
    succeeded(await a.sh('echo A >> a/f; git add -A'));
    expect(await output(tree, 'sort -u ../read')).toBe('m\n');
    expect(await output(a, 'git commit -qm A; git status --porcelain')).toBe(' M m\n M n\n');
  });

  test('every kind of change of another’s is left alone', async () => {
    const { tree, a, b } = await pair(
      'mkdir -p d/e m; echo d > d/e/f; echo m > m/f; ln -s n link; printf "\\0x" > bin; git add -A; git commit -qm more',
    );
    succeeded(
      await b.sh(
        'rm -r d; mv m moved; ln -sfn a link; printf "\\0y" > bin; chmod +x common; rm a/g; mkdir a/g new; echo B > a/g/h; echo B > new/b; echo B >> n',
      ),
    );
    const everything =
      "git status --porcelain -uall; find . -name .git -prune -o -printf '%p %m %l\\n' | sort; cat bin n";
    const theirs = await output(tree, everything);
    const work = 'sed -i s/^1$/A/ n; echo A > new/a; echo A >> common';
    for (const undoing of [
      'git stash -qu',
      'git reset -q --hard; git clean -fdxq',
      'git checkout -q .; git clean -fq new',
      'git add -A; git stash -q',
    ]) {
      succeeded(await a.sh(`set -e; ${work}; ${undoing}`));
      expect(await output(tree, everything), undoing).toBe(theirs);
    }
    expect(
      await output(
        a,
        'git stash pop -q; git add -A; git commit -qm A; git rebase -qf HEAD~; git show --format= --name-status',
      ),
    ).toBe('M\tcommon\nM\tn\nA\tnew/a\n');
    expect(await output(b, 'git add -A; git commit -qm B; git status --porcelain')).toBe('');
  });

  test('lines that cannot be parted fail the command whole, until the first author has committed', async () => {
    const { a, b, inHead } = await pair();
    succeeded(await b.sh('sed -i s/^5$/bee/ n'));
    succeeded(await a.sh('sed -i s/bee/ay/ n; echo A >> a/f'));
    await expectEachFailsWhole(a, git, ['add -A', 'commit -qam all', 'stash', 'reset --hard', 'checkout .']);
    expect(await why(a)).toMatch(
      /cannot be parted from unfinished work of B, which must be committed or released first/,
    );
    await expectEachFailsWhole(b, git, ['stash', 'reset --hard']);
    succeeded(await a.sh('git add a && git commit -qm other'));
    succeeded(await b.sh('git commit -qam first'));
    expect(await inHead()).toBe('bee');
    expect(await output(a, 'git commit -qam second; git status --porcelain')).toBe('');
    expect(await inHead()).toBe('ay');
  });

  test('a shared file whose lines cannot be parted goes whole with the first commit', async () => {
    const { a, b, inHead } = await pair(configured({ shared: ['n'] }));
    succeeded(await b.sh('sed -i s/^5$/bee/ n; echo B >> n'));
    succeeded(await a.sh('sed -i s/bee/ay/ n'));
    await expectEachFailsWhole(a, git, ['reset --hard']);
    expect(await output(a, 'git commit -qam A; git status --porcelain')).toBe('');
    expect(await inHead()).toBe('ay B');
  });

  test('so does a file that the other has left alone for long', async () => {
    const { a, b, inHead } = await pair(configured({ limits: { abandonedSeconds: 0 } }));
    succeeded(await b.sh('sed -i s/^5$/bee/ n; echo B >> n'));
    succeeded(await a.sh('sed -i s/^1$/A/ n; git commit -qam parted'));
    expect(await inHead()).toBe('A');
    succeeded(await a.sh('sed -i s/bee/ay/ n; git commit -qam whole'));
    expect(await inHead()).toBe('A ay B');
  });

  test('a file that another has made, renamed or deleted is committed in turns', async () => {
    const { tree, a, b, inHead } = await pair();
    succeeded(await b.sh('echo B > made; echo B >> n; echo B >> common'));
    succeeded(await a.sh('cat made n common; echo A >> made; mv n renamed; rm common'));
    await expectEachFailsWhole(a, git, ['add -A', 'add made', 'add renamed', 'commit -qm x common']);
    expect(await output(b, `git add -A; git commit -qm B; ${FILES_OF_HEAD}`)).toBe('common\nmade\nn\n');
    expect([await inHead('made'), await inHead('n')]).toEqual(['B', 'B']);
    expect(await output(a, 'git add -A; git commit -qm A; git status --porcelain')).toBe('');
    expect([await inHead('made'), await inHead('renamed'), tree.read('made')]).toEqual(['B A', 'B', 'B\nA\n']);
  });

  test('a write set of many named files leaves alone what was changed beside them before the mount', async () => {
    const names = Array.from({ length: 250 }, (_, n) => `a/${n}`);
    const { a, inTree } = await pair('echo stray > a/g; echo new > a/new', ['--write', 'a/f', ...names]);
    await output(a, 'echo A > a/f; echo A > a/249; git reset -q --hard; git clean -qf');
    expect([await output(a, 'git status --porcelain'), inTree('a/g')]).toEqual([' M a/g\n?? a/new\n', 'stray']);
  });

  test('a pull is merged with another’s lines, brings files from outside the write set, and fails whole on a clash', async () => {
    const upstream = (change) => `(cd ../up; ${change}; git commit -qam up)`;
    const { tree, a, b, inTree, inHead } = await pair(
      `git clone -q . ../up; ${upstream('sed -i s/^6$/up/ n; echo up >> b/g')}; sed -i s/4/stray/ common`,
      ['--write', 'a'],
    );
    succeeded(await b.sh('sed -i s/^5$/B/ n'));
    succeeded(await a.sh('echo A >> a/f; git commit -qam A; git pull -q --rebase ../up main'));
    expect([inTree(), await inHead(), inTree('common')]).toEqual(['B up', 'up', 'stray']);
    expect(await output(a, 'git reset -q --hard; git status --porcelain')).toBe(' M common\n M n\n');
    succeeded(await tree.sh(upstream('echo more >> a/g; sed -i s/^5$/clash/ n')));
    succeeded(await a.sh('git fetch -q ../up main:up'));
    await expectEachFailsWhole(a, git, ['merge up', 'rebase up']);
    expect(await why(a)).toContain('would destroy unfinished work of B');
  });

  test('a conflict is resolved around another’s lines, and that one’s stash and reset do not end the merge', async () => {
    const { tree, a, b, inHead } = await pair(
      'git checkout -qb up; sed -i s/^10$/up/ n; git commit -qam up; git checkout -q main; sed -i s/^10$/main/ n; git commit -qam main',
    );
    succeeded(await b.sh('sed -i s/^2$/B/ n'));
    succeeded(await a.sh('! git rebase up && cat n && git rebase --abort && ! git merge up'));
    succeeded(await b.sh('echo B >> b/f; git stash -q -- b && git stash pop -q && git reset -q'));
    await expectEachFailsWhole(b, git, ['merge --abort', 'merge --quit', 'commit -qam early']);
    expect(
      await output(a, 'git checkout -q --ours n; git add n; git commit -q --no-edit; git log -1 --format=%P | wc -w'),
    ).toBe('2\n');
    succeeded(
      await a.sh(
        "git reset -q --hard HEAD~; git rebase up; sed -i '/^[<=>]\\{7\\}/d' n; git add n && git rebase --continue",
      ),
    );
    expect(await inHead()).toBe('up main');
    succeeded(await b.sh('git commit -qam B'));
    expect([await inHead(), await output(tree, 'git status --porcelain')]).toEqual(['B up main', '']);
  });

  test('another’s commit in a submodule is not swept into the repository around it', async () => {
    const { a, b } = await pair('git clone -q . ../library; git submodule -q add ../library lib; git commit -qm lib');
    succeeded(await a.sh('cd lib; echo A >> n; git commit -qam A'));
    expect(await output(b, `echo B >> n; git add -A; git commit -qam B; ${FILES_OF_HEAD}`)).toBe('n\n');
    expect(await output(a, `git commit -qam bump; ${FILES_OF_HEAD}`)).toBe('lib\n');
  });

  test('another’s edit in the middle of a command stays out of it, and in the tree', async () => {
    const { tree, a, b, inTree, inHead } = await pair('echo "a/f filter=slow" > .git/info/attributes');
    const slow = (kind) =>
      `git -c filter.slow.${kind}='[ -e ../once-${kind} ] || { touch ../once-${kind}; ${PAUSE}; }; cat'`;
    const meanwhile = async (script, edit) => {
      const running = a.sh(script);
      await paused(tree);
      succeeded(await b.sh(edit));
      resume(tree);
      succeeded(await running);
    };
    await meanwhile(`echo A >> a/f; echo A >> n; ${slow('clean')} commit -qam A`, 'sed -i 1iB n; echo B > b/new');
    expect([await inHead(), inTree()]).toEqual(['A', 'B A']);
    await meanwhile(`echo A >> a/f; echo A >> common; ${slow('smudge')} reset -q --hard`, 'sed -i 1iB common');
    expect([inTree('common'), inTree()]).toEqual(['B', 'B A']);
  });

  test('a file watcher that looks at each event sees what git has written last', async () => {
    const { tree, a, b } = await pair();
    succeeded(await b.sh('sed -i s/^5$/B/ n'));
    const watcher = `let last; const look = () => { try { last = fs.readFileSync('n', 'utf8') } catch {} };
      fs.watch('.', (_, name) => { if (name === 'n') look(); else if (name === 'done') { console.log(last); process.exit() } });
      fs.writeFileSync('../paused', '')`;
    for (const [script, seen] of [
      ['sed -i s/^1$/A/ n; git stash -q', 'B'],
      ['git stash pop -q', 'A B'],
    ]) {
      const watching = a.sh(`rm -f done; node -e "${watcher}"`);
      await paused(tree);
      succeeded(await a.sh(`${script}; rm ../paused; touch done`));
      expect(wordsIn((await watching).stdout)).toBe(seen);
    }
  });

  test('a file that a filter shortens is unchanged in the view, whichever form the index knows', async () => {
    const { a, b, inTree } = await pair(
      `git config filter.strip.clean 'sed /^output/d'; echo 'n filter=strip' > .git/info/attributes; echo output >> n; git add n`,
    );
    succeeded(await a.sh('git add -A'));
    succeeded(await b.sh('sed -i s/^5$/B/ n'));
    expect(await output(a, 'echo A >> a/f; git commit -qam A; git rebase -qf HEAD~ && git stash')).toContain(
      'No local changes',
    );
    expect(inTree()).toBe('B output');
  });

  test('a file that another’s git has written with other line ends is unchanged for everyone', async () => {
    const { tree, a, b } = await pair('git config core.autocrlf true; git config core.safecrlf false');
    succeeded(await a.sh('git commit -q --allow-empty -m A; git status'));
    succeeded(await b.sh('echo B >> n; git checkout -q n'));
    expect(tree.read('n')).toContain('\r\n');
    for (const party of [a, await tree.agent('C'), tree])
      expect(await output(party, 'git status --porcelain')).toBe('');
  });

  test('a view does without a kept version that has been purged', async () => {
    const { tree, a, b } = await pair();
    succeeded(await b.sh('sed -i s/^5$/B/ n'));
    succeeded(await a.sh('git add -A'));
    succeeded(await tree.cli('gc', '--purge', 'n'));
    expect(await output(a, 'git read-tree HEAD; echo A >> a/f; git add -A; git diff --cached --name-only')).toBe(
      'a/f\n',
    );
    expect((await a.sh('sed -i s/^1$/A/ n; git commit -qam A')).code).not.toBe(0);
  });

  test('what another’s uncommitted rules ignore is not staged', async () => {
    const { a, b } = await pair();
    succeeded(
      await b.sh(
        'echo dist > .gitignore; printf "/out\\n*.o\\n" > b/.gitignore; mkdir -p dist b/out b/c; touch dist/x b/out/x b/c/x.o',
      ),
    );
    expect(await output(a, 'echo A > a/new; git add -A; git diff --cached --name-only')).toBe('a/new\n');
  });

  test('a commit that is taken back is its session’s work again', async () => {
    const { a, b, inHead, inTree } = await pair();
    succeeded(await a.sh('sed -i s/^1$/A/ n; echo A > a/new; git add -A; git commit -qm A; git reset -q HEAD~'));
    expect(
      await output(
        b,
        `echo B >> n; git add -A; git commit -qm B; git reset -q --hard; git clean -fdq; ${FILES_OF_HEAD}; ls a`,
      ),
    ).toBe('n\nf\ng\nnew\n');
    expect([await inHead(), inTree()]).toEqual(['B', 'A B']);
  });

  test('lines that come into the index some other way are not committed', async () => {
    const { a, b } = await pair();
    succeeded(await b.sh('echo B >> n'));
    succeeded(await a.sh('sed -i s/^1$/A/ n; git diff | git apply --cached'));
    await expectEachFailsWhole(a, git, ['commit -qm both']);
    expect(await output(a, 'git restore --staged n; git commit -qam A; git diff --numstat')).toBe('1\t0\tn\n');
  });

  test('a guest’s hooks see only the guests’ work', async () => {
    const { tree, b } = await pair(
      hook('.git/hooks', 'pre-commit', 'git diff --name-only > ../unstaged; git stash -qk; git stash pop -q'),
    );
    const person = await tree.guest();
    succeeded(await b.sh('echo B >> n'));
    succeeded(await person.sh('echo P >> a/f; echo P >> a/g; git add a/f; git commit -qm P'));
    expect(await output(person, 'cat ../unstaged; git status --porcelain')).toBe('a/g\n M a/g\n M n\n');
  });

  test('work outlives its session and the mount, until it is named, released or undone', async () => {
    const { tree, a, b } = await pair();
    succeeded(await b.sh('for f in n common a/f a/g; do echo B >> $f; done'));
    await b.end();
    await tree.killDaemon();
    await tree.mount();
    const ended = async () => (await tree.json('status')).ended.map(({ name, unfinished }) => `${name}: ${unfinished}`);
    expect(await ended()).toEqual(['B: a/f,a/g,common,n']);
    expect((await tree.cli('status')).stdout).toMatch(/ENDED +UNFINISHED\nB +a\/f/);
    succeeded(await tree.cli('release', '--session', 'B', 'a/f'));
    expect(
      await output(
        a,
        `git reset -q --hard; git add -A; git commit -qm named n; ${FILES_OF_HEAD}; git status --porcelain`,
      ),
    ).toBe('n\n M a/g\n M common\n');
    expect((await tree.run(['--name', 'later'], 'git checkout -q a')).stderr).toContain(
      "git checkout has removed B's uncommitted work in a/g",
    );
    expect(await ended()).toEqual(['B: common']);
    succeeded(await tree.run(['--name', 'C'], 'echo C >> b/f'));
    succeeded(await tree.cli('undo', 'C'));
    await tree.agent('B');
    expect([await ended(), (await tree.sh('git reset --hard')).code > 0]).toEqual([[], true]);
  });

  test('a child’s work and stash pass to its parent, whose other children may name the file', async () => {
    const { tree, a, b } = await pair();
    const child = (name, script) => a.sh(`writefence run --name ${name} -- sh -ec '${script}'`);
    succeeded(await child('one', 'echo s >> a/g; git stash -q; echo 1 >> n; echo 1 >> common'));
    succeeded(await a.sh('echo A >> a/f'));
    succeeded(await child('two', 'git reset -q --hard; git commit -qm two n'));
    expect((await child('three', 'git add a/f')).code).not.toBe(0);
    expect(await output(b, 'git stash list; git stash -q; git status --porcelain')).toBe(' M a/f\n M common\n');
    expect(await output(a, `git stash pop -q; git commit -qam A; ${FILES_OF_HEAD}`)).toBe('a/f\na/g\ncommon\n');
    expect((await tree.json('status')).ended).toEqual([]);
  });

  test('each has its own stash, through a gc and an unmount, and what is staged survives those too', async () => {
    const { tree, a, b } = await pair('echo old >> a/g; git stash -qm person');
    const list = (who) => output(who, "git stash list --format=%s | sed 's/.*: //' | xargs");
    succeeded(await a.sh('for i in 1 2; do echo A$i >> a/f; git stash -qm A$i; done'));
    succeeded(await b.sh('echo B >> b/f; git stash -qm B; git gc -q --prune=now'));
    expect([await list(a), await list(b), await list(tree)]).toEqual(['A2 A1\n', 'B\n', 'person\n']);
    expect(
      await output(a, 'git stash drop -q; git show stash@{0}:a/f; git stash show --name-only; git stash clear'),
    ).toBe('a\nA1\na/f\n');
    expect((await a.sh('git stash pop')).code).not.toBe(0);
    succeeded(await b.sh('echo staged > new; git add new; rm new'));
    await Promise.all([a.end(), b.end()]);
    succeeded(await tree.cli('unmount'));
    expect(await output(tree, 'git gc -q --prune=now; git fsck --no-dangling').then(() => list(tree))).toBe(
      'B person\n',
    );
    const resumed = await tree.run(
      ['--name', 'B'],
      'git commit -qm B && git checkout -q new && git stash pop -q && cat new b/f',
    );
    expect(resumed.stdout).toBe('staged\nb\nB\n');
    await tree.cli('unmount');
    expect(await output(tree, 'git for-each-ref --format="%(refname)"; ls .git | grep writefence; true')).toBe(
      'refs/heads/main\nrefs/stash\n',
    );
  });
});
