// Building elements and asking the server. Text only ever becomes text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  check: "M5 12.5l4.5 4.5L19 7.5",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 010 10h-3",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 000 10h3",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  turn: "M20 5v5h-5M19.5 10A8 8 0 1018 17.5",
  draw: "M4 8V6h3M10 6h4M17 6h3v2M20 11v2M20 16v2h-3M14 18h-4M7 18H4v-2M4 13v-2",
  search: "M10.5 17a6.5 6.5 0 100-13 6.5 6.5 0 000 13zM15.5 15.5L20 20",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
};

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat().filter((child) => child || child === 0);

/** h("p.note", {title: "…"}, "text", child) */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
export const show = (parent, ...children) => parent.replaceChildren(...present(children));
export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
export const iconButton = (name, label, onclick) => h("button.square", { title: label, "aria-label": label, onclick }, icon(name));
export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (value) => `${value.toFixed(1)}%`;
export const meter = (value, max, label) => h("progress", { value, max: max || 1, "aria-label": label });

export function toast(message, { stays = false } = {}) {
  const note = h("div.toast", { role: "alert" }, h("span", {}, message), h("button.quiet", { onclick: () => note.remove() }, "Close"));
  document.getElementById("toasts").append(note);
  if (!stays) setTimeout(() => note.remove(), 7000);
}

export class Refusal extends Error {
  constructor(status, body) {
    super(body.error);
    Object.assign(this, { status, body });
  }
}

/** Get, or with a body post. A Refusal is the server's answer; any other error means that there was none. */
export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive: true };
  const response = await fetch(`/api/${path}`, options);
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

export const explained = (error) => (error instanceof Refusal ? error.message : "The program is not answering. Is its window still open?");
