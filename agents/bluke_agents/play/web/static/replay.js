// The replay page: open a record, step through a match, and see where an agent would have done otherwise.
import { byId, counted, isPlainKey, onButtons, percent } from "./dom.js";
import { ROWS_AT_A_TIME, drawListing } from "./listing.js";
import { createPage } from "./page.js";
import { drawReplay, neighbours } from "./review.js";
import { Problem, api, download, inParts, wait } from "./server.js";

// So that a held key asks only for the match at which it stops.
const TYPING_MILLISECONDS = 150;

const NO_MATCH = {
  replay: null,
  position: 0, // among its frames
  opinions: null, // the compared agent's, by turn
  visited: null, // the position of the difference that was last gone to
};
const NO_FILE = {
  ...NO_MATCH,
  name: "",
  key: null, // the server's for the file, once it has all of it
  matches: [], // as far as they have been read
  number: "1", // of the match, as it is typed
  seat: "", // "" shows all hands
  player: "",
  kind: "",
  rows: ROWS_AT_A_TIME,
};

const page = createPage({ ...NO_FILE, roster: [], agent: "", ranking: "surest", order: "worst" }, (state) => {
  drawReplay(state);
  drawListing(state);
});
const { state, update, ask, forget } = page;

async function meetServer(signal) {
  const { about, limits } = await api("agents", signal);
  update({ roster: about });
  return limits;
}

function closeFile() {
  forget("server", "file", "match", "review");
  page.showDialogs();
  update(NO_FILE);
}

/** The file's start is sent ahead, so that its first match shows at once, and what is no record is never sent whole. */
function openFile(name, getFile) {
  closeFile();
  update({ name });
  return ask("file", "Opening the record…", async (signal, say) => {
    const [limits, file] = [await meetServer(signal), await getFile(signal)];
    if (file.size > limits.record) throw new Problem(`a record may have at most ${limits.record / 2 ** 30} GB`);
    const send = (path, body) => api(`${path}?name=${encodeURIComponent(name)}`, signal, { method: "POST", body });
    update({ replay: await send("replay", file.slice(0, limits.request)) });
    say("Reading the record…");
    update({ key: (await send("records", file)).id });
    compare();
    await inParts(`records/${state.key}/matches`, signal, (items) => {
      const numbered = items.map((item, place) => ({ ...item, number: state.matches.length + place + 1 }));
      state.matches = state.matches.concat(numbered);
      say(`Reading the record: ${counted(state.matches.length, "match", "matches")}…`);
    });
  });
}

function openMatch(number, seat = "", pause = 0) {
  forget("match", "review");
  update({ ...NO_MATCH, number, seat });
  return ask("match", "Opening the match…", async (signal) => {
    if (pause) await wait(pause, signal);
    if (!/^[1-9]\d{0,8}$/.test(number)) throw new Problem("type the number of a match, from 1 up");
    update({ replay: await api(`records/${state.key}/matches/${number}`, signal) });
    compare();
  });
}

function compare() {
  const { key, number, agent, replay } = state;
  forget("review");
  update({ opinions: null, visited: null });
  if (!key || !agent || !replay) return;
  const turns = replay.frames.filter((frame) => "turn" in frame).length;
  ask("review", "Comparing…", (signal, say) =>
    inParts(`records/${key}/matches/${number}/opinions?agent=${encodeURIComponent(agent)}`, signal, (items) => {
      state.opinions = new Map([...(state.opinions ?? []), ...items.map((item) => [item.turn, item])]);
      say(`Comparing: ${percent((items.at(-1)?.turn ?? turns) / turns)}…`);
    }),
  );
}

function step(by) {
  if (state.replay?.frames[state.position + by]) update({ position: state.position + by });
}

const visit = (position) => update({ position, visited: position });

function followAddress() {
  const id = location.hash.slice(1);
  if (id) return openFile(`bluke-${id}.jsonl`, (signal) => download(`tables/${encodeURIComponent(id)}/record`, signal));
  closeFile();
  return ask("server", "", meetServer);
}

onButtons({
  choose: () => byId("file").click(),
  step: (by) => step(Number(by)),
  neighbour: (which) => visit(neighbours(state)[which].position),
  visit: (position) => visit(Number(position)),
  list: () => page.showDialogs("listing"),
  close: page.closeDialog,
  more: () => update({ rows: state.rows + ROWS_AT_A_TIME }),
  open(value) {
    page.showDialogs();
    openMatch(...value.split(" "));
  },
});
byId("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // or choosing the same file again would be no change
  if (!file) return;
  history.replaceState(null, "", location.pathname);
  openFile(file.name, () => file);
};
byId("match").oninput = ({ target }) => openMatch(target.value, "", TYPING_MILLISECONDS);
byId("position").oninput = ({ target }) => update({ position: Number(target.value) });
byId("agent").oninput = ({ target }) => {
  update({ agent: target.value });
  compare();
};
for (const id of ["seat", "ranking", "player", "kind", "order"]) {
  byId(id).oninput = ({ target }) => update({ [id]: target.value, rows: ROWS_AT_A_TIME });
}
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && isPlainKey(event) && !event.target.matches("input, select")) step(by);
});
window.addEventListener("hashchange", followAddress);
followAddress();
