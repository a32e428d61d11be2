/** Time that passes only by jumping to the next event. Events at one time run in the order in which they were set. */
export class VirtualClock {
  readonly zero = 2 ** 31;
  time = this.zero;
  /** Runs between any two events. */
  afterEvent = () => {};
  /** The next one is last. */
  private readonly queue = [];
  private counting = [];

  now = () => this.time;

  after = (seconds, callback) => {
    const event = { at: Math.ceil((this.time + Math.max(seconds, 1e-6)) * 1e6) / 1e6, callback };
    this.queue.splice(this.queue.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
    return {
      cancel() {
        event.callback = undefined;
      },
    };
  };

  sleep = (seconds) => new Promise((resolve) => this.after(seconds, resolve));

  /** Settles after this many events, which may be at any point of another's work; or after a second. */
  events(left) {
    this.after(1, () => {});
    return new Promise((resolve) => this.counting.push({ left, until: this.time + 1, resolve }));
  }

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
      const due = this.counting.filter((waiter) => --waiter.left === 0 || waiter.until <= this.time);
      this.counting = this.counting.filter((waiter) => !due.includes(waiter));
      for (const { resolve } of due) resolve();
      if (due.length > 0) continue;
      const event = this.queue.pop();
      if (!event || event.at > deadline) throw new Error('the simulation is stuck');
      this.time = event.at;
      event.callback?.();
    }
  }
}
