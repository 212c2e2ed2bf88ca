// The page view: the scan beside its lines, with the tools and keys that change them.

import { ask, h, icon, iconButton, meter, show, toast } from "./common.js";
import { LineCard, regionChooser } from "./line.js";
import { Saver } from "./saving.js";
import { ScanView } from "./scan.js";

export async function editor(parameters, id) {
  const view = new Editor(await ask(`pages/${Number(id)}`));
  return { title: view.page.name, element: view.element, enter: () => view.enter(parameters.get("line")), leave: () => view.leave() };
}

class Editor {
  constructor(page) {
    const source = `/api/pages/${page.id}/scan`;
    this.cards = new Map();
    this.saver = new Saver(page, (latest, card) => this.update(latest, card));
    this.scan = new ScanView(page, source, { onPick: (id) => this.focus(this.cards.get(id)), onDraw: () => this.draw() });
    this.image = h("img", { src: source, onload: () => this.paint(), onerror: () => this.explainScan(source) });
    this.list = h("ol.lines");
    this.notices = h("div.stack");
    this.ending = h("div.ending");
    this.count = h("div.count");
    this.pane = h("section.transcription", { onscroll: () => this.paint() }, this.notices, this.list, this.ending);
    this.undo = iconButton("undo", "Undo (Ctrl+Z)", () => this.travel("undo"));
    this.redo = iconButton("redo", "Redo (Ctrl+Shift+Z)", () => this.travel("redo"));
    this.makeTools();
    const neighbour = (name, label, target) => Object.assign(iconButton(name, label, () => this.open(target)), { disabled: !target });
    const bar = h("div.bar", {},
      neighbour("left", "Previous page (Page Up)", page.previous),
      neighbour("right", "Next page (Page Down)", page.next),
      h("h1.name", { title: page.name }, h("bdi", {}, page.name)),
      this.count, this.undo, this.redo);
    this.element = h("div.editor", {}, bar, this.scan.element, this.pane);
    this.update(page);
  }

  makeTools() {
    const line = () => this.active;
    this.commands = {
      KeyS: ["Split", "Split the line at the cursor", () => this.split(line())],
      KeyJ: ["Join", "Join it with the next line", () => this.mend("join", line())],
      KeyR: ["Redraw", "Draw its outline again", () => this.draw(line())],
      KeyI: ["Illegible", "Leave its text out", () => this.leaveOut(line())],
      KeyD: ["Delete", "It is not a line of writing", () => this.mend("delete", line())],
    };
    this.region = regionChooser(() => this.mend("region", line(), { region: this.region.value }));
    this.tools = h("div.tools", { role: "toolbar", "aria-label": "Line" },
      Object.entries(this.commands).map(([code, [label, title, onclick]]) => h("button.quiet", { title: `${title} (Esc, ${code.at(-1)})`, onclick }, label)),
      iconButton("up", "Move up (Alt+↑)", () => this.mend("move", line(), { by: -1 })),
      iconButton("down", "Move down (Alt+↓)", () => this.mend("move", line(), { by: 1 })),
      this.region);
    // After a click on a tool, the cursor is still where the line is to be split.
    this.tools.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  }

  enter(line) {
    this.listeners = new AbortController();
    const listen = (target, kind, handler) => target.addEventListener(kind, handler, { signal: this.listeners.signal });
    listen(document, "keydown", (event) => this.key(event));
    listen(window, "resize", () => this.paint());
    listen(window, "focus", () => this.saver.refresh());
    listen(window, "beforeunload", (event) => {
      if (this.saver.isIdle && this.ordered.every(({ conflict }) => conflict.hidden)) return;
      this.saver.flush();
      event.preventDefault();
    });
    this.paint();
    this.saver.status();
    this.focus(this.cards.get(line) ?? this.ordered.find((card) => !card.isDone) ?? this.ordered[0]);
  }

  async leave() {
    this.listeners.abort();
    this.scan.observer.disconnect();
    await this.saver.flush();
    for (const card of this.ordered.filter(({ conflict }) => !conflict.hidden)) toast(`Not saved: ${card.box.value}`, { stays: true });
    if (this.saver.isIdle) document.getElementById("saving").textContent = "";
  }

  get ordered() {
    return this.page.lines.map(({ id }) => this.cards.get(id));
  }

  update(page, saved) {
    const place = this.page?.lines.findIndex(({ id }) => id === this.active?.line.id);
    this.page = page;
    const handlers = { onInput: (card) => this.saver.type(card, "draft"), onCheck: (card) => this.toggle(card), onFocus: (card) => this.activate(card) };
    const ids = new Set(page.lines.map(({ id }) => id));
    for (const [id, card] of this.cards) {
      if (ids.has(id)) continue;
      card.element.remove();
      this.cards.delete(id);
    }
    page.lines.forEach((line, index) => {
      if (this.cards.has(line.id)) this.cards.get(line.id).take(line, this.cards.get(line.id) === saved);
      else this.cards.set(line.id, new LineCard(line, handlers));
      const card = this.cards.get(line.id);
      card.number(index + 1, page.language);
      if (this.list.children[index] !== card.element) this.list.insertBefore(card.element, this.list.children[index] ?? null);
    });
    if (this.active && !ids.has(this.active.line.id)) this.active = this.ordered[Math.min(place, ids.size - 1)];
    this.undo.disabled = !page.can_undo;
    this.redo.disabled = !page.can_redo;
    this.activate(this.active);
    this.summarise();
    this.paint();
  }

  summarise() {
    const [total, done] = [this.ordered.length, this.ordered.filter((card) => card.isDone).length];
    show(this.count, h("span.muted", {}, `${done} of ${total} checked`), meter(done, total, "Lines checked"));
    const isUnplaced = total > 0 && this.page.lines.every((line) => !line.polygon.length);
    show(this.notices, this.scanFault, isUnplaced && h("p.notice.between", {},
      h("span", {}, "It is not yet known where these lines lie on the scan."),
      h("button", { onclick: () => this.saver.change("find") }, "Find the lines")));
    const state = !total ? "empty" : done === total ? "finished" : "open";
    if (state === this.ending.dataset.state) return;
    this.ending.dataset.state = state;
    show(this.ending,
      state === "empty" && h("p.muted", {}, "No lines were found on this page. If it has writing, choose “Add a line”."),
      state === "finished" && h("p.good", {}, icon("check"), "Every line on this page is checked."),
      h("div.actions", {},
        h(state === "open" ? "button" : "button.primary", { onclick: () => this.openQueued() }, "Next page to correct", icon("right")),
        h("a.button", { href: "#/teach" }, "Teach the model")));
  }

  async explainScan(source) {
    const { error } = await fetch(source).then((response) => response.json()).catch(() => ({}));
    this.scanFault = h("p.notice", {}, error ?? "The scan cannot be shown.");
    this.summarise();
  }

  /** Draw the images of the lines that are in sight, or nearly. */
  paint() {
    if (!this.element?.isConnected) return;
    for (const card of this.ordered) {
      if (card.element.offsetTop > this.pane.scrollTop + 3 * this.pane.clientHeight) break;
      card.paint(this.image, this.page.size);
    }
  }

  activate(card) {
    this.list.querySelector(".active")?.classList.remove("active");
    this.active = card;
    this.scan.update(this.page.lines, card?.line.id);
    if (!card) return;
    card.element.classList.add("active");
    if (this.tools.parentElement !== card.element) card.element.append(this.tools);
    this.region.value = card.line.region;
  }

  focus(card) {
    if (!card) return;
    // The lines above it get their heights first, or it would be pushed out of sight.
    for (const above of this.ordered.slice(0, this.ordered.indexOf(card) + 1)) above.paint(this.image, this.page.size);
    card.box.focus({ preventScroll: true });
    card.element.scrollIntoView({ block: "center" });
    if (!this.image.complete) this.image.addEventListener("load", () => this.active === card && this.focus(card), { once: true });
  }

  check(card) {
    if (!card.conflict.hidden) return card.conflict.querySelector("button").focus();
    this.saver.type(card, "checked");
    this.summarise();
    const cards = this.ordered;
    const next = cards.slice(cards.indexOf(card) + 1).find((other) => !other.isDone) ?? cards.find((other) => !other.isDone);
    if (next) this.focus(next);
    else this.ending.querySelector("button").focus();
  }

  toggle(card) {
    if (card.isDone) this.saver.type(card, "draft");
    else this.check(card);
  }

  leaveOut(card) {
    card.box.value = "";
    this.check(card);
  }

  split(card) {
    // The server counts characters, in text whose spaces it has tidied.
    const before = card.box.value.slice(0, card.box.selectionStart).normalize().replace(/\s+/g, " ").trimStart();
    return this.mend("split", card, { at: [...before].length });
  }

  async mend(action, card, details = {}) {
    const known = new Set(this.cards.keys());
    this.element.ariaBusy = true;
    await this.saver.change(action, () => ({ line: card?.line.id, ...details }));
    this.element.ariaBusy = false;
    this.activate(this.active);
    this.focus(card ? this.active : this.ordered.find(({ line }) => !known.has(line.id)) ?? this.active);
  }

  async draw(card) {
    const corners = await this.scan.draw(!card);
    if (corners) await this.mend("draw", card, { corners });
    else if (!this.scan.drawing) this.focus(this.active);
  }

  async travel(action) {
    await this.saver.flush();
    if (!this.page[`can_${action}`]) return;
    const before = new Set(this.page.lines.map((line) => JSON.stringify(line)));
    await this.saver.change(action);
    this.focus(this.ordered.find(({ line }) => !before.has(JSON.stringify(line))) ?? this.active);
  }

  open(id) {
    if (id) location.hash = `#/page/${id}`;
  }

  async openQueued() {
    await this.saver.flush();
    const next = (await ask("summary")).queue.find(({ id }) => id !== this.page.id);
    location.hash = next ? `#/page/${next.id}` : "#/";
  }

  key(event) {
    if (event.isComposing || document.querySelector("dialog[open]")) return;
    const action = this.actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** Letters are commands only outside a text box, so every key and accent stays free for typing. */
  actionFor({ key, code, target, ctrlKey, metaKey, altKey, shiftKey }) {
    const card = this.active;
    const by = { ArrowUp: -1, ArrowDown: 1 }[key];
    const letter = /^[a-z]$/i.test(key) ? `Key${key.toUpperCase()}` : code; // a keyboard of another script has no Z
    if ((ctrlKey || metaKey) && !altKey) {
      return { KeyZ: () => this.travel(shiftKey ? "redo" : "undo"), KeyY: () => this.travel("redo") }[letter];
    }
    if (altKey) return by && card && (() => this.mend("move", card, { by }));
    if (target.matches("select") && key !== "Escape") return null;
    if (key === "PageUp" || key === "PageDown") return () => this.open(key === "PageUp" ? this.page.previous : this.page.next);
    if (by && !shiftKey) return () => this.focus(this.ordered[this.ordered.indexOf(card) + by]);
    if (target === card?.box) return { Enter: () => this.check(card), Escape: () => this.tools.firstChild.focus() }[key];
    const zoom = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 }[key];
    if (zoom) return () => this.scan.zoom(zoom);
    const general = { KeyN: () => this.draw(), KeyT: () => this.scan.turn(), Digit0: () => this.scan.fit(true), Escape: () => this.focus(card) };
    // Somebody who clicks on the scan and types on must not delete a line with the next D.
    if (!this.tools.contains(target)) return general[letter];
    return letter === "KeyU" ? () => card.isDone && this.toggle(card) : general[letter] ?? this.commands[letter]?.[2];
  }
}
