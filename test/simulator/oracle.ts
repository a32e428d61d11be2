// A file is a list of entries with unique names. This knows which of them must be there in the end, and which must not.

const BLOCK = /\/\*\*\n \* Does it\.\n \*\/\n(\[x\] )?fn (\S+) \{\n {2}return;\n\}\n\n/y;
const LINE = /(\[x\] )?- (\S+)\n/y;

/** An entry is one line, or a block whose other lines are those of every block. */
export function formatFor(hasBlocks) {
  const pattern = hasBlocks ? BLOCK : LINE;
  const render = ({ name, tick = '' }) =>
    hasBlocks ? `/**\n * Does it.\n */\n${tick}fn ${name} {\n  return;\n}\n\n` : `${tick}- ${name}\n`;
  return {
    hasBlocks,
    render: (entries) => entries.map(render).join(''),
    /** `undefined` for a text that nobody wrote. */
    parse(text) {
      const entries = [];
      for (pattern.lastIndex = 0; pattern.lastIndex < text.length; ) {
        const match = pattern.exec(text);
        if (!match) return undefined;
        entries.push({ name: match[2], tick: match[1] });
      }
      return entries;
    },
  };
}

export class Oracle {
  /** Every edit that was tried: `{ session, life, file, adds, removes, start, end, outcome, mayStand }`. */
  readonly edits = [];
  /** Files of which a killed writer may have left half, as on a plain disk. */
  readonly cutShort = new Set();

  constructor(
    private readonly world,
    private readonly format,
  ) {}

  /** All that is wrong with the file's last text. */
  faultsOf(file, first, text) {
    if (this.cutShort.has(file)) return [];
    const entries = this.format.parse(text ?? '');
    if (!entries) return [`${file} holds text that nobody wrote:\n${text}`];
    const names = entries.map(({ name }) => name);
    const edits = this.edits.filter((edit) => edit.file === file && edit.outcome !== 'refused');
    const faults = names.filter((name, at) => names.indexOf(name) !== at).map((name) => `${name} is doubled`);
    const written = [...first, ...edits.map(({ adds }) => adds)];
    faults.push(...names.filter((name) => !written.includes(name)).map((name) => `${name} was refused, and is there`));

    const done = edits.filter(({ outcome }) => outcome === 'done');
    for (const { removes, start } of done.filter(({ removes, isRash }) => names.includes(removes) && !isRash)) {
      if (!edits.some(({ mayPutBack, end }) => mayPutBack && end > start)) faults.push(`${removes} is back`);
    }
    for (const name of first) {
      if (!names.includes(name) && !edits.some(({ removes }) => removes === name)) faults.push(`${name} is lost`);
    }
    for (const added of done.filter(({ adds }) => adds && !names.includes(adds)))
      faults.push(...this.faultsOfLoss(added, edits));
    return faults.map((fault) => `${file}: ${fault}`);
  }

  /** The session that wrote an entry, or `null` for one that was there at the start. */
  authorOf(file, name) {
    return this.edits.find((edit) => edit.file === file && edit.adds === name)?.session ?? null;
  }

  /** An entry may go if somebody meant that, or if a rule lets a save stand. Either way its author is told. */
  private faultsOfLoss(added, edits) {
    const meant = edits.filter(({ removes }) => removes === added.adds);
    const allowed = edits.filter(
      ({ mayStand, isTorn, session, end }) => mayStand && (isTorn || session !== added.session) && end > added.start,
    );
    const takers = [...meant, ...allowed];
    if (takers.length === 0) return [`${added.adds} is lost`];
    // The work of a session that has ended is anybody's to change on purpose.
    const deliberate = [...meant, ...allowed.filter(({ isCertain, isTorn }) => isCertain || isTorn)];
    if (deliberate.some(({ session, end }) => session === added.session || added.life.end < end + 0.1)) return [];
    const isTold = this.world.notices.some(
      ({ session, other, kind, time }) =>
        kind === 'notice' &&
        session === added.session &&
        time >= added.start &&
        takers.some((edit) => edit.session === other),
    );
    return isTold ? [] : [`${added.adds} is gone, and ${added.session} was not told`];
  }
}
