import { normalize } from 'node:path';
import { baseName } from '../common/paths.js';

const INTERPRETER = /^(?:node|nodejs|bun|deno|python|pypy|ruby|perl|php|java)[\d.]*$/;
/** What follows one of these is not the script. */
const TAKES_VALUE = /^(?:-[rCIWXS]|--(?:require|import|loader|conditions|env-file|watch-path)|-cp|-classpath)$/;
const TAKES_CODE = /^(?:-[cep]|--eval|--print)$/;
const PACKAGE = /.*node_modules\/((?:@[^/]+\/)?[^./][^/]*)\//;

/** What a person would call the process with this command line: `vite`, where the kernel says `node`. */
export function familiarName([command = '', ...args]: readonly string[]): string {
  // A process that has set its title has one word, with spaces in it.
  const program = baseName(command.startsWith('/') ? command : (command.split(' ')[0] ?? '')).replace(/^-|:$/g, '');
  const script = INTERPRETER.test(program) ? scriptOf(args) : undefined;
  return script === undefined ? program : (PACKAGE.exec(normalize(script))?.[1] ?? baseName(script));
}

function scriptOf(args: readonly string[]): string | undefined {
  const isScript = (arg: string, at: number): boolean =>
    !arg.startsWith('-') && arg !== 'run' && !TAKES_VALUE.test(args[at - 1] ?? '');
  const first = args.find((arg, at) => TAKES_CODE.test(arg) || isScript(arg, at));
  return first && !first.startsWith('-') ? first : undefined;
}
