// Runs before a page's own scripts, and puts its clock and its server's answers in the test's hands.
const [later, send] = [window.setTimeout.bind(window), window.fetch.bind(window)];
const aMoment = () => new Promise((resolve) => later(resolve, 0));

window.stage = {
  pauses: [],
  timers: null, // null while pauses are skipped
  now: 0,
  calls: [],
  unanswered: 0,
  holding: null, // the ending of the addresses whose answers are held back
  held: [],

  stopClock() {
    this.timers = [];
  },
  async advance(milliseconds) {
    this.now += milliseconds;
    const due = this.timers.filter(({ time }) => time <= this.now);
    this.timers = this.timers.filter(({ time }) => time > this.now);
    for (const { work } of due) work();
    await aMoment();
  },
  startClock() {
    for (const { work } of this.timers.splice(0)) later(work, 0);
    this.timers = null;
  },
  /** Lets the held answers arrive, the latest first, and returns once the page has had them. */
  async release() {
    this.holding = null;
    for (const deliver of this.held.splice(0).reverse()) await deliver();
  },
};

window.setTimeout = (work, pause) => {
  stage.pauses.push(pause);
  return stage.timers ? stage.timers.push({ work, time: stage.now + pause }) : later(work, 0);
};

window.fetch = async (address, options) => {
  stage.calls.push(`${options.method ?? "GET"} ${address}`);
  const isHeld = stage.holding !== null && new RegExp(`${stage.holding}$`).test(address);
  stage.unanswered += 1;
  // A held answer is already on its way, so aborting does not stop it.
  const response = await send(address, isHeld ? { ...options, signal: null } : options).finally(() => (stage.unanswered -= 1));
  if (!isHeld) return response;
  const text = await response.clone().text();
  return new Promise((resolve) =>
    stage.held.push(() => {
      resolve(Object.assign(response, { json: async () => JSON.parse(text) }));
      return aMoment();
    }),
  );
};
