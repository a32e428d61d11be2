import { plural } from '../common/text.js';
import type { PlanReport } from './planner.js';
import type { Schedule } from './schedule/schedule.js';

const CONFLICTS_SHOWN = 200;

export function describePlan(report: PlanReport): string[] {
  const { waves, conflicts, conflictCount, criticalPath, done } = report;
  const lines = waves.map((wave, index) => `Wave ${index + 1}: ${wave.join(', ')}`);
  if (done.length > 0) lines.push(`Done: ${done.join(', ')}`);
  if (conflictCount > 0) lines.push('', `${plural(conflictCount, 'conflict')}:`);
  for (const { a, b, reason, on, ordered } of conflicts.slice(0, CONFLICTS_SHOWN)) {
    lines.push(`  ${a}, then ${b}: ${reason} on ${on}${ordered ? ' (ordered by depends_on)' : ''}`);
  }
  if (conflictCount > CONFLICTS_SHOWN) lines.push(`  and ${conflictCount - CONFLICTS_SHOWN} more`);
  if (waves.length > 0) lines.push('', `Critical path: ${criticalPath.join(' -> ')}`, describeTimes(report));
  return [...lines, `${report.verdict}: ${explainVerdict(report)}`];
}

function describeTimes({ serialSeconds, parallelSeconds, criticalPathSeconds, waves }: PlanReport): string {
  if (serialSeconds === null) {
    return `Estimate: ${plural(waves.flat().length, 'step')} serial, ${waves.length} in waves (for times, give every task est_s)`;
  }
  return `Estimate: ${serialSeconds} s serial, ${parallelSeconds} s in waves, ${criticalPathSeconds} s on the critical path`;
}

function explainVerdict({ verdict, waves, unorderedCount, warnings }: PlanReport): string {
  if (verdict === 'UNSAFE_AS_CLAIMED') return `the plan claims to run all at once, and needs ${waves.length} waves`;
  const caveat = warnings.length > 0 ? `, but see the ${plural(warnings.length, 'warning')}` : '';
  if (verdict === 'SAFE')
    return waves.length === 0 ? 'every task is done' : `no declared paths or names conflict${caveat}`;
  if (unorderedCount === 0) return 'depends_on orders every conflict';
  return `depends_on leaves ${plural(unorderedCount, 'conflict')} unordered. \`writefence waves\` keeps to the order above`;
}

/** A Mermaid flowchart. Solid arrows are `depends_on`; dotted ones are there because of a conflict. */
export function drawMermaid({ tasks, precedence }: Schedule, report: PlanReport): string[] {
  const nodeOf = new Map(tasks.map(({ id }, index) => [id, `t${index}`]));
  const clashes = new Map(report.conflicts.map(({ a, b, reason, on }) => [`${a}\0${b}`, `${reason} ${on}`]));
  const groups = report.waves.flatMap((wave, index) => [
    `  subgraph wave${index + 1}["Wave ${index + 1}"]`,
    ...wave.map((id) => `    ${nodeOf.get(id)}["${mermaidText(id)}"]`),
    '  end',
  ]);
  const edges = tasks.flatMap(({ id, dependsOn }, index) => {
    const named = new Set(dependsOn.filter((other) => nodeOf.has(other)));
    const rivals = (precedence.parents[index] ?? []).map((parent) => tasks[parent]?.id as string).reverse();
    return [
      ...[...named].map((other) => `  ${nodeOf.get(other)} --> t${index}`),
      ...rivals
        .filter((other) => !named.has(other))
        .map((other) => {
          const label = clashes.get(`${other}\0${id}`);
          return `  ${nodeOf.get(other)} -.->${label ? `|"${mermaidText(label)}"|` : ''} t${index}`;
        }),
    ];
  });
  return ['flowchart LR', ...groups, ...edges];
}

/** Entity codes keep an id from being read as Mermaid, Markdown or HTML. */
function mermaidText(text: string): string {
  return text.replace(/[^\p{L}\p{M}\p{N} ./_-]/gu, (char) => `#${char.codePointAt(0)};`);
}
