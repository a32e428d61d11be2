/** Time that passes only by jumping to the next event. Events at one time run in the order in which they were set. */
export class VirtualClock {
  time = Math.floor(Date.now() / 1000);
  /** Runs between any two events. */
  afterEvent = () => {};
  /** The next one is last. */
  private readonly events = [];

  now = () => this.time;

  after = (seconds, callback) => {
    const event = { at: Math.ceil((this.time + Math.max(seconds, 1e-6)) * 1e6) / 1e6, callback };
    this.events.splice(this.events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
    return {
      cancel() {
        event.callback = undefined;
      },
    };
  };

  sleep = (seconds) => new Promise((resolve) => this.after(seconds, resolve));

  /** Runs events until the script has ended. One that takes an hour is stuck. */
  async run(script) {
    let ended = false;
    const result = script().finally(() => {
      ended = true;
    });
    result.catch(() => {});
    for (const deadline = this.time + 3600; ; ) {
      await new Promise(setImmediate);
      if (ended) return result;
      this.afterEvent();
      const event = this.events.pop();
      if (!event || event.at > deadline) throw new Error('the simulation is stuck');
      this.time = event.at;
      event.callback?.();
    }
  }
}
