import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { withWorkspace } from '../lib/workspace.mjs';
import { checkProject } from './check.mjs';
import { NEEDS, PROJECTS } from './projects.mjs';

const names = Object.keys(PROJECTS);
const program = new Command('node scripts/toolchains/main.mjs')
  .description('Takes real projects from install to commit in a fenced session, beside another with unfinished work.')
  .option('--only <names>', `some of ${names.join(',')}`, (list) => list.split(','))
  .parse();
const { only = names } = program.opts();
const unknown = only.filter((name) => !names.includes(name));
if (unknown.length > 0) program.error(`no project is called ${unknown.join(', ')}. There are: ${names.join(', ')}`);

const NETWORK = /^(?:(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR))$/i;

/** Of the user's settings, the projects get the programs and the way to the npm registry, and no tokens. */
function equip(workspace) {
  const { env } = workspace;
  const setting = (key) => execFileSync('npm', ['config', 'get', key], { encoding: 'utf8' }).trim();
  const settings = ['registry', 'cafile', 'proxy', 'https-proxy'].map((key) => [key, setting(key)]);
  const npmrc = settings.filter(([, value]) => value !== 'null').map(([key, value]) => `${key}=${value}\n`);
  writeFileSync(join(env.HOME, '.npmrc'), `${npmrc.join('')}audit=false\nfund=false\nupdate-notifier=false\n`);
  const registry = Object.fromEntries(settings).registry.replace(/\/$/, '');
  Object.assign(env, Object.fromEntries(Object.entries(process.env).filter(([key]) => NETWORK.test(key))), {
    PATH: `${workspace.folder('bin')}:${process.env.PATH}`,
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
    SCRATCH: workspace.base,
    TMPDIR: workspace.folder('tmp'),
    YARN_NPM_REGISTRY_SERVER: registry,
    YARN_ENABLE_TELEMETRY: '0',
    NEXT_TELEMETRY_DISABLED: '1',
  });
  writeFileSync(join(env.HOME, '.yarnrc'), `registry "${registry}"\ndisable-self-update-check true\n`);
}

const tally = { passed: 0, failed: 0, skipped: 0 };
function check(claim, holds, evidence = '') {
  tally[holds ? 'passed' : 'failed']++;
  console.log(`${holds ? 'ok    ' : 'FAILED'} ${claim}`);
  if (!holds) console.log(String(evidence).trimEnd().replace(/^/gm, '         '));
}

for (const name of only) {
  const project = PROJECTS[name];
  await withWorkspace(async (workspace) => {
    equip(workspace);
    const options = { cwd: workspace.base, env: workspace.env, encoding: 'utf8' };
    const probe = (need) => spawnSync('bash', ['-c', NEEDS[need]?.probe ?? `${need} --version`], options);
    const missing = project.needs.filter((need) => probe(need).status !== 0);
    if (missing.length > 0) {
      tally.skipped++;
      console.log(`\n${name}: skipped`);
      for (const need of missing) console.log(`       ${need} is missing. Install it: ${NEEDS[need].install}`);
      return;
    }
    Object.assign(workspace.env, project.env?.(workspace.base));
    await workspace.sh(project.prepare ?? ':');
    const versions = [...project.needs, ...(project.fetches ?? [])].map(
      (need) => `${need} ${/\d+\.[\d.]+/.exec(probe(need).stdout)}`,
    );
    console.log(`\n${name}: ${versions.join(', ')}`);
    for (const way of ['fresh', 'used'])
      await checkProject(workspace, project, way, (claim, ...rest) => check(`${way}: ${claim}`, ...rest));
  }).catch((error) => check(`${name} can be set up`, false, `${error.message}${error.stdout ?? ''}`));
}
console.log(`\n${tally.passed} passed, ${tally.failed} failed, ${tally.skipped} skipped`);
process.exitCode = tally.failed === 0 ? 0 : 1;
