// Drawing the replay page from its state, with the moves where the compared agent differs.
import { drawBoard } from "./board.js";
import { actionName } from "./cards.js";
import { byId, counted, element, fill, option, percent, setUsable, setValue } from "./dom.js";
import { chanceOf, drawHint } from "./hint.js";
import { drawTopics } from "./page.js";

/** The agent's opinion of the move made from `frame`, if the mover's cards are in view. */
const opinionAt = ({ opinions, seat }, frame) => (seat === "" || Number(seat) === frame.to_act ? opinions?.get(frame.turn) : null);

/** An agent is surer the more it prefers its own move to the one that was made. */
function differences(state) {
  const found = (state.opinions ? state.replay.frames : []).flatMap((frame, position) => {
    const opinion = opinionAt(state, frame);
    if (!opinion || opinion.action === frame.action) return [];
    return { frame, position, opinion, sureness: chanceOf(opinion, opinion.action) - chanceOf(opinion, frame.action) };
  });
  return state.ranking === "surest" ? found.sort((a, b) => b.sureness - a.sureness) : found;
}

export function neighbours(state, all = differences(state)) {
  const { ranking, position, visited } = state;
  if (ranking !== "surest") {
    return { previous: all.findLast((each) => each.position < position), next: all.find((each) => each.position > position) };
  }
  const place = all.findIndex((each) => each.position === visited);
  return { previous: all[place - 1], next: all[place + 1] };
}

export function drawReplay(state) {
  const { replay, position, seat } = state;
  const frame = replay?.frames[position];
  const agent = state.roster.find(({ name }) => name === state.agent);
  const opinion = frame && opinionAt(state, frame);
  const differs = opinion && opinion.action !== frame.action;
  const isLast = frame && position === replay.frames.length - 1;
  const next = opinion && `Next, ${replay.labels[frame.to_act]}: ${actionName(frame.action)}.`;

  drawBoard(replay, frame, { viewer: Number(seat), openHands: seat === "", advised: differs ? opinion.action : null });
  drawHint(opinion, { title: `${agent?.label} would choose`, made: frame?.action });
  drawTopics(state, ["match", "review", "file", "server"]);
  fill("note", frame?.note ?? (state.name ? "" : "Open a record to step through it."), isLast && ` ${replay.result ?? "The record ends here: the match is unfinished."}`);
  fill("mark", opinion && `${next} ${agent.label} ${differs ? `would choose ${actionName(opinion.action)}` : "agrees"}.`);
  byId("stepper").hidden = !replay;
  byId("position").max = replay ? replay.frames.length - 1 : 0;
  setValue("position", position);
  setUsable("back", position > 0);
  setUsable("forward", !isLast);
  drawSettings(state);
  drawDifferences(state, agent);
}

function drawSettings({ name, key, matches, number, replay, seat, roster, agent, busy }) {
  const totals = replay?.sheet.at(-1)?.totals;
  const standing = (player, each) => element("li", {}, element("span", {}, player), element("b", {}, `${totals?.[each] ?? 0}`));
  fill("title", name, replay && !replay.result && element("em", {}, `Unfinished: ${replay.sheet.length} of ${replay.hands} hands played`));
  fill("standings", ...(replay?.names.map(standing) ?? []));
  fill("seat", option("", "All hands open"), ...(replay?.labels.map((label, each) => option(each, label)) ?? []));
  fill("agent", option("", "Nobody"), ...roster.map((each) => option(each.name, each.label)));
  fill("list", `List ${counted(matches.length, "match", "matches")}`);
  byId("matches").hidden = !key || (matches.length < 2 && number === "1");
  byId("match").max = busy.file ? "" : matches.length;
  setValue("match", number);
  setValue("seat", seat);
  setValue("agent", agent);
}

function drawDifferences(state, agent) {
  const all = differences(state);
  const { previous, next } = neighbours(state, all);
  const row = ({ frame, position, opinion }) => {
    const move = (action) => `${actionName(action)} (${percent(chanceOf(opinion, action))})`;
    return element(
      "button",
      { id: `difference-${position}`, name: "visit", value: position, tabIndex: -1, ariaCurrent: position === state.position },
      element("small", {}, `Hand ${frame.hand_number}, ${state.replay.labels[frame.to_act]}`),
      ` ${move(frame.action)} → ${move(opinion.action)}`,
    );
  };
  byId("comparison").hidden = byId("previous-difference").hidden = byId("next-difference").hidden = !agent;
  setUsable("previous-difference", previous);
  setUsable("next-difference", next);
  setValue("ranking", state.ranking);
  fill("caveat", agent?.caveat);
  fill("count", state.opinions && `${counted(all.length, "move differs", "moves differ")}${state.busy.review ? " so far" : ""}: made → its own.`);
  fill("differences", ...all.map(row));
  const [list, current] = [byId("differences"), byId(`difference-${state.position}`)];
  if (current && state.visited === state.position) list.scrollTop = Math.max(Math.min(list.scrollTop, current.offsetTop), current.offsetTop + current.offsetHeight - list.clientHeight);
}
