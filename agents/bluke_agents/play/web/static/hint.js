// The hint panel: the agent's probabilities and its forecast of tricks.
import { actionName } from "./cards.js";
import { byId, element } from "./dom.js";

const ROWS = 4;

const bar = (label, chance) =>
  element(
    "div",
    { className: "bar" },
    element("span", {}, label),
    element("progress", { value: chance }),
    element("span", {}, `${Math.round(100 * chance)}%`),
  );

const column = (title, bars) => element("div", {}, element("p", {}, title), ...bars);

export function drawHint(hint) {
  const panel = byId("hint");
  panel.hidden = !hint;
  if (!hint) return;
  const moves = hint.policy.slice(0, ROWS).map(([action, chance]) => bar(actionName(action), chance));
  const expected = hint.tricks.reduce((sum, chance, tricks) => sum + tricks * chance, 0);
  const likeliest = [...hint.tricks.entries()].sort((a, b) => b[1] - a[1]).slice(0, ROWS);
  const forecast = likeliest.sort((a, b) => a[0] - b[0]).map(([tricks, chance]) => bar(`${tricks}`, chance));
  panel.replaceChildren(
    element("h2", {}, `${hint.agent} suggests: ${actionName(hint.action)}`),
    column("Its choices", moves),
    forecast.length ? column(`Tricks: about ${expected.toFixed(1)}`, forecast) : "",
  );
}
