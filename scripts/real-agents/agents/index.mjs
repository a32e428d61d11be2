// What an agent has:
//   name, package   its program, and where npm has it
//   format          one of wire-formats.mjs
//   setUp           gives the `files` for its home, its `env`, and the `args` that a prompt is added to
//   tools           gives its calls `shell`, `read`, `edit` and `write`, for a tree
// and where a scenario needs them:
//   delegate        has a lane start sub-agents on other lanes, and waits until they are done
//   startDoomed     starts one sub-agent, and gives a function that kills it
//   preToolHook     where `init --global` puts that hook
//   verdicts        how a result words it that a permission rule has stopped a call
import { claude } from './claude.mjs';
import { codex } from './codex.mjs';
import { gemini } from './gemini.mjs';
import { opencode } from './opencode.mjs';
import { pi } from './pi.mjs';

export { claude, codex, gemini, opencode, pi };
export const AGENTS = [claude, codex, opencode, pi, gemini];
