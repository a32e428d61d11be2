import { EventEmitter, on, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { trace } from './report.mjs';

const PATIENCE_MS = 90_000;

/** A model on loopback whose every move the caller makes. It holds several conversations, called lanes, at once. */
export class ScriptedModel {
  #server = createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));
  #lanes = new Map();
  #answers = 0;
  #silence = setTimeout(() => this.abort(new Error(`no request for ${PATIENCE_MS / 1000} s`)), PATIENCE_MS);

  /** `format` is one of wire-formats.mjs, and `tools` an agent's. */
  constructor(format, tools) {
    this.format = format;
    this.tools = tools;
  }

  async listen() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  close() {
    clearTimeout(this.#silence);
    this.#server.close().closeAllConnections();
  }

  /** A conversation still to begin. Whoever is given its `prompt` talks on it. */
  lane(name, task = 'Do your part.') {
    const lane = new Lane(this, name, `${task}\n\nLANE=${name}`);
    this.#lanes.set(name, lane);
    return lane;
  }

  /** Makes whatever waits for an agent fail. */
  abort(error) {
    for (const lane of this.#lanes.values()) lane.receive({ error });
  }

  answer(response, calls) {
    const id = `answer_${++this.#answers}`;
    const numbered = calls.map((call, n) => ({ ...call, id: `${id}_${n}` }));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of this.format.events(id, numbered)) {
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }

  async #serve(request, response) {
    if (request.method !== 'POST' || !this.format.path.test(request.url)) return response.writeHead(404).end();
    const body = await json(request);
    this.#silence.refresh();
    const lane = this.#lanes.get(/LANE=(\w+)/.exec(textIn(this.format.history(body)))?.[1]);
    // A request without tools is on the side, for a title or the like.
    if (lane && !lane.isFinished && body.tools?.length > 0) lane.receive({ body, response });
    else this.answer(response, []);
  }
}

/**
 * One conversation. Each use of a tool gives its `result`, as `news` all that the next request holds after the call,
 * and the `ms` until that request.
 */
class Lane {
  #events = new EventEmitter();
  #turns = on(this.#events, 'turn');
  #model;
  #response;
  isFinished = false;

  constructor(model, name, prompt) {
    this.#model = model;
    this.name = name;
    this.prompt = prompt;
  }

  receive(turn) {
    this.#events.emit('turn', turn);
  }

  /** Waits for the first request, and gives all its text. */
  async begin() {
    return textIn(await this.#nextRequest());
  }

  shell = (command) => this.use(this.#model.tools.shell(command));
  read = (path) => this.use(this.#model.tools.read(path));
  edit = (path, from, to) => this.use(this.#model.tools.edit(path, from, to));
  write = (path, content) => this.use(this.#model.tools.write(path, content));

  /** Makes calls in one batch. With none, ends the turn and waits until the agent begins another. */
  async use(...calls) {
    const { format } = this.#model;
    const start = performance.now();
    trace(`${this.name} >`, JSON.stringify(calls));
    this.#model.answer(this.#response, calls);
    const history = format.history(await this.#nextRequest());
    const added = history.slice(history.findLastIndex(format.isOwn) + 1);
    trace(`${this.name} <`, textIn(added));
    return { result: textIn(added.map(format.resultIn)), news: textIn(added), ms: performance.now() - start };
  }

  /** Ends this turn, and every later one at once. */
  finish() {
    this.isFinished = true;
    this.#model.answer(this.#response, []);
  }

  async #nextRequest() {
    const [{ error, body, response }] = (await this.#turns.next()).value;
    if (error) throw error;
    this.#response = response;
    return body;
  }
}

/** Every string in a JSON value, one to a line. */
function textIn(value) {
  if (typeof value === 'string') return value;
  return value && typeof value === 'object' ? Object.values(value).map(textIn).filter(Boolean).join('\n') : '';
}
