// The dialog that starts a match or returns to one.
import { api, byId, element, post, showError } from "./dom.js";

const SEAT_LABELS = { 2: ["Opponent"], 3: ["On your left", "On your right"], 4: ["On your left", "Across", "On your right"] };

const reporting = (work) => (event) => {
  event?.preventDefault();
  showError(null, byId("lobby-error"));
  return work().catch((error) => showError(error, byId("lobby-error")));
};

/** Returns a function that opens the lobby. `sitDown` gets the state of the chosen table. */
export function setUpLobby(sitDown) {
  let agents = [];

  function drawOpponents() {
    const choices = () => agents.map((name) => element("option", { value: name }, name));
    const labels = SEAT_LABELS[byId("players").value];
    byId("opponents").replaceChildren(...labels.map((label) => element("label", {}, label, element("select", {}, ...choices()))));
  }

  function enter(state) {
    byId("lobby").close();
    sitDown(state);
  }

  function tableRow({ id, names, played, hands }) {
    const open = reporting(async () => enter(await api(`tables/${id}`)));
    const remove = reporting(async () => {
      if (confirm("Delete this match for good?")) await api(`tables/${id}`, { method: "DELETE" }).then(refresh);
    });
    return element(
      "li",
      {},
      element("span", {}, `${names.join(", ")}: ${played} of ${hands} hands played`),
      element("button", { onclick: open }, played < hands ? "Continue" : "View"),
      element("button", { onclick: remove }, "Delete"),
    );
  }

  async function refresh() {
    if (!agents.length) {
      ({ agents } = await api("agents"));
      drawOpponents();
    }
    byId("tables").replaceChildren(...(await api("tables")).tables.map(tableRow));
  }

  byId("players").onchange = drawOpponents;
  byId("new-table").onsubmit = reporting(async () => {
    const opponents = [...byId("opponents").querySelectorAll("select")].map((select) => select.value);
    const sizes = byId("length").value.split(" ").map(Number);
    enter(await post("tables", { opponents, hand_sizes: sizes, name: byId("name").value }));
  });
  return reporting(() => {
    byId("lobby").showModal();
    return refresh();
  });
}
