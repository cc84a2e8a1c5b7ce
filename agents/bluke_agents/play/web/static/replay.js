// The replay page: step through a record, and see where an agent would have done otherwise.
import { drawBoard } from "./board.js";
import { actionName, cardElement } from "./cards.js";
import { api, byId, classes, element, request, showError } from "./dom.js";

const MAX_FILE_MEGABYTES = 256;

let matches = []; // each with its text and the line it starts at
let replay = null;
let choices = null; // the compared agent's, by turn

const position = byId("position");
const reporting = (work) => () => {
  showError(null);
  return work().catch(showError);
};

async function openFile(file) {
  if (file.size > MAX_FILE_MEGABYTES * 2 ** 20) throw new Error(`a record may have at most ${MAX_FILE_MEGABYTES} MB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = new TextDecoder({ 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  matches = [];
  text.split(/\r\n?|\n/).forEach((line, index) => {
    if (/^[^"]*\{.*"format"\s*:/i.test(line) || (line.trim() && !matches.length)) matches.push({ start: index, lines: [] });
    matches.at(-1)?.lines.push(line);
  });
  if (!matches.length) throw new Error("this file is empty");
  Object.assign(byId("match"), { value: 1, max: matches.length }).parentElement.hidden = matches.length < 2;
  await openMatch();
}

/** Only the chosen match is sent, after blank lines that keep the line numbers in errors true. */
function upload(path) {
  const match = matches[byId("match").value - 1];
  if (!match) throw new Error(`choose a match from 1 to ${matches.length}`);
  return api(path, { method: "POST", body: "\n".repeat(match.start) + match.lines.join("\n") });
}

async function openMatch() {
  replay = await upload("replay");
  const seats = replay.names.map((name, seat) => element("option", { value: seat }, name));
  byId("seat").replaceChildren(byId("seat").options[0], ...seats);
  Object.assign(position, { max: replay.frames.length - 1, value: 0 });
  byId("stepper").hidden = false;
  await compare();
}

async function compare() {
  if (!replay) return;
  const [agent, compared] = [byId("agent").value, replay];
  choices = null;
  draw();
  if (!agent) return;
  byId("differences").replaceChildren(element("p", {}, "Comparing…"));
  const review = await upload(`review?agent=${encodeURIComponent(agent)}`);
  if (agent !== byId("agent").value || compared !== replay) return;
  choices = review.choices;
  draw();
}

function differs(frame) {
  const seat = byId("seat").value;
  const isShown = seat === "" || Number(seat) === frame.to_act;
  return choices !== null && "turn" in frame && isShown && choices[frame.turn] !== frame.action;
}

function draw() {
  if (!replay) return;
  const [frame, seat] = [replay.frames[position.value], byId("seat").value];
  const advised = differs(frame) ? choices[frame.turn] : null;
  const handCard = (card) => cardElement(card, classes(card === advised && "advised"));
  drawBoard(replay, frame, { viewer: Number(seat), openHands: seat === "", handCard });
  byId("note").textContent = `${frame.note} ${(frame === replay.frames.at(-1) && replay.result) || ""}`;
  byId("mark").textContent =
    advised === null
      ? ""
      : `Next, ${replay.names[frame.to_act]}: ${actionName(frame.action)}. ${byId("agent").value} would choose ${actionName(advised)}.`;
  drawDifferences(frame);
}

function drawDifferences(current) {
  const marked = [...replay.frames.entries()].filter(([, frame]) => differs(frame));
  const buttons = marked
    .filter(([, frame]) => frame.hand_number === current.hand_number)
    .map(([index, frame]) => element("button", { ariaCurrent: frame === current, onclick: () => goTo(index) }, actionName(frame.action)));
  const next = marked.find(([index]) => index > position.value);
  const summary = element("p", {}, `${marked.length} moves differ, ${buttons.length} in this hand.`);
  const onward = element("button", { id: "next-difference", disabled: !next, onclick: () => goTo(next[0]) }, "Next ›");
  byId("differences").replaceChildren(...(choices ? [summary, onward, ...buttons] : []));
}

function goTo(index) {
  position.value = index;
  draw();
}

const step = (by) => goTo(Number(position.value) + by);

byId("file").onchange = reporting(async () => byId("file").files.length && openFile(byId("file").files[0]));
byId("match").onchange = reporting(openMatch);
byId("agent").onchange = reporting(compare);
byId("seat").onchange = position.oninput = draw;
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.target.matches("input:not([type=file]), select")) step(by);
});

reporting(async () => {
  const { agents } = await api("agents");
  byId("agent").append(...agents.map((name) => element("option", { value: name }, name)));
  if (!location.hash) return;
  const record = await request(`tables/${encodeURIComponent(location.hash.slice(1))}/record`);
  await openFile(await record.blob());
})();
