// The playing page. The server holds the match; the address holds its id, so a reload returns to it.
import { drawBoard } from "./board.js";
import { FIRST_BID, actionName, cardElement } from "./cards.js";
import { api, byId, classes, element, post, showError } from "./dom.js";
import { drawHint } from "./hint.js";
import { setUpLobby } from "./lobby.js";

const MILLISECONDS = { move: 600, turnedCard: 1400, trick: 1500, hand: 3000, draw: 3000 };
const PROMPTS = { cut: "Cut the deck, or tap to leave it.", bid: "How many tricks will you take?", play: "Your turn." };

let table = null;
let awaitsMove = false;
let lastNote = "";

function pauseAfter(frame) {
  if (frame.phase === "over") return MILLISECONDS.hand;
  if (frame.trick_winner !== null) return MILLISECONDS.trick;
  return frame.seats.every((seat) => seat.bid === null) ? MILLISECONDS.turnedCard : MILLISECONDS.move;
}

const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Show the moves that led to `state`, one at a time, and then ask for the next. */
async function show(state, opening = "") {
  [table, awaitsMove, lastNote] = [state, false, opening];
  history.replaceState(null, "", `#${state.id}`);
  showError(null);
  drawHint(null);
  byId("choices").replaceChildren();
  for (const [index, frame] of state.frames.entries()) {
    const opens = opening && index === 0;
    lastNote = frame.phase === "over" ? "" : frame.note;
    drawBoard(state, frame);
    byId("note").textContent = opens ? `${opening} ${frame.note}` : frame.note;
    if (opens) await wait(MILLISECONDS.draw);
    else if (frame.phase === "over" || index < state.frames.length - 1) await wait(pauseAfter(frame));
    if (table !== state) return;
  }
  ask();
}

function ask(advised = null) {
  const { now, legal_actions: legal, result, id } = table;
  const control = (button, action) => Object.assign(button, { onclick: () => play(action) });
  const handCard = (card) => {
    if (now.phase !== "play") return cardElement(card);
    const button = cardElement(card, classes(legal.includes(card) ? "legal" : "barred", card === advised && "advised"), "button");
    return control(Object.assign(button, { tabIndex: legal.includes(card) ? 0 : -1 }), card);
  };
  const choice = (action) => {
    const label = now.phase === "bid" ? `${action - FIRST_BID + 1}` : actionName(action);
    const className = classes("primary", "legal", action === advised && "advised");
    return control(element("button", { className, ariaLabel: actionName(action) }, label), action);
  };
  drawBoard(table, now, { handCard });
  byId("note").replaceChildren(`${lastNote} `, element("b", {}, result ?? PROMPTS[now.phase]));
  const afterMatch = [
    element("button", { className: "primary", onclick: openLobby }, "New match"),
    element("a", { className: "button", href: `replay.html#${id}` }, "Review"),
    element("a", { className: "button", href: `api/tables/${id}/record` }, "Save record"),
  ];
  const hintButton = element("button", { id: "ask-hint", onclick: askForHint }, "Hint");
  const choices = legal.filter((action) => action >= FIRST_BID).map(choice);
  byId("choices").replaceChildren(...(result ? afterMatch : [...choices, hintButton]));
  awaitsMove = !result;
}

async function play(action) {
  if (!awaitsMove) return;
  awaitsMove = false;
  try {
    await show(await post(`tables/${table.id}/moves`, { turn: table.turn, action }));
  } catch (error) {
    awaitsMove = true;
    // Another tab has moved, or an answer was lost on the way: catch up.
    if (error.status === 409) await api(`tables/${table.id}`).then(show, showError);
    showError(error);
  }
}

async function askForHint() {
  if (!awaitsMove) return;
  const asked = table;
  const hint = await api(`tables/${table.id}/hint`).catch(showError);
  if (!hint || table !== asked || !awaitsMove) return;
  drawHint(hint);
  ask(hint.action);
  document.querySelector(".advised").focus();
}

function handleKey(event) {
  if (document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const controls = [...document.querySelectorAll("button.legal")];
  if (step && controls.length) {
    const current = controls.indexOf(document.activeElement);
    controls.at(current < 0 ? Math.min(step, 0) : (current + step) % controls.length).focus();
    event.preventDefault();
  } else if (event.key.toLowerCase() === "h") askForHint();
}

function sitDown(state) {
  const isNew = state.now.hand_number === 1 && state.now.seats[0].bid === null;
  return show(state, isNew ? state.draw.join(" ") : "");
}

const openLobby = setUpLobby(sitDown);
byId("show-lobby").onclick = openLobby;
byId("show-rules").onclick = byId("lobby-rules").onclick = () => byId("rules").showModal();
document.addEventListener("keydown", handleKey);

if (location.hash) api(`tables/${encodeURIComponent(location.hash.slice(1))}`).then(sitDown, showError);
else openLobby();
