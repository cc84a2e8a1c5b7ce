// Small helpers for the page and the server. Text always enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== false && child != null));
  return node;
}

export const classes = (...names) => names.filter(Boolean).join(" ");

export async function request(path, options = {}) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the server cannot be reached; nothing is lost, so try again once it is running");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const api = async (path, options) => (await request(path, options)).json();

export const post = (path, content) =>
  api(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) });

export function showError(error, place = byId("error")) {
  place.textContent = error ? `${error.message[0].toUpperCase()}${error.message.slice(1)}.` : "";
}
