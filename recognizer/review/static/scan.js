// The zoomable scan with its lines, and drawing a box on it.
// The view is measured in the scan's pixels, turned so that the writing is upright.

import { h, icon, iconButton, show, svg } from "./common.js";

const ZOOM = 1.3;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function turned([x, y], angle) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [x * cos - y * sin, x * sin + y * cos];
}

export function bounds(points, angle) {
  const places = points.map((point) => turned(point, angle));
  const [xs, ys] = [0, 1].map((axis) => places.map((place) => place[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

export const slope = ({ baseline }) => Math.atan2(baseline.at(-1)[1] - baseline[0][1], baseline.at(-1)[0] - baseline[0][0]);
const corners = ({ x, y, width, height }) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export class ScanView {
  constructor(page, source, { onPick, onDraw }) {
    this.size = page.size;
    this.onPick = onPick;
    const slopes = page.lines.filter((line) => line.polygon.length).map(slope);
    const usual = Math.atan2(...[Math.sin, Math.cos].map((part) => slopes.reduce((sum, angle) => sum + part(angle), 0)));
    this.angle = -Math.round(usual / (Math.PI / 2)) * (Math.PI / 2);
    this.outlines = svg("g");
    this.box = svg("rect", { class: "drawing" });
    this.paper = svg("g", {}, svg("image", { href: source, width: page.size[0], height: page.size[1], preserveAspectRatio: "none" }), this.outlines);
    this.stage = svg("g", {}, this.paper, this.box);
    this.canvas = svg("svg", { class: "canvas", tabindex: -1, role: "img", "aria-label": "The scan" }, this.stage);
    this.hint = h("p.floating.hint-bar", { hidden: true }, "Drag a box round the line, or use the arrow keys and Enter. Esc gives up.");
    this.element = h("section.scan", {}, this.canvas, this.hint, h("div.floating.zoom", {},
      iconButton("minus", "Zoom out", () => this.zoom(1 / ZOOM)),
      iconButton("plus", "Zoom in", () => this.zoom(ZOOM)),
      iconButton("fit", "Show the whole page", () => this.fit(true)),
      iconButton("turn", "Turn the scan", () => this.turn()),
      h("button", { onclick: onDraw }, icon("draw"), "Add a line")));
    this.pointers = new Map();
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.addEventListener("keydown", (event) => this.key(event));
    for (const kind of ["down", "move", "up"]) this.canvas.addEventListener(`pointer${kind}`, (event) => this[kind](event));
    this.canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    this.observer = new ResizeObserver(() => this.fit());
    this.observer.observe(this.element);
  }

  get frame() {
    return bounds(corners({ x: 0, y: 0, width: this.size[0], height: this.size[1] }), this.angle);
  }

  update(lines, active) {
    show(this.outlines, lines.filter((line) => line.polygon.length).map((line) =>
      svg("polygon", { points: line.polygon.join(" "), class: `${line.state}${line.id === active ? " active" : ""}`, "data-line": line.id })));
    const line = lines.find((each) => each.id === active && each.polygon.length);
    const isNew = line?.id !== this.line?.id;
    this.line = line;
    if (isNew) this.reveal();
  }

  /** Fit the page's width, or all of it. */
  fit(whole = false) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const frame = this.frame;
    if (!frame.width || !width) return;
    this.scale = Math.min((width - 24) / frame.width, whole ? (height - 24) / frame.height : Infinity);
    this.x = (width - frame.width * this.scale) / 2 - frame.x * this.scale;
    this.y = Math.max((height - frame.height * this.scale) / 2, 12) - frame.y * this.scale;
    this.reveal();
    this.apply();
  }

  reveal() {
    if (!this.line || !this.scale) return;
    const [line, frame] = [bounds(this.line.polygon, this.angle), this.frame];
    for (const [axis, side, room] of [["x", "width", this.element.clientWidth], ["y", "height", this.element.clientHeight - 56]]) {
      const [start, length] = [this[axis] + line[axis] * this.scale, line[side] * this.scale];
      if (start >= 0 && start + length <= room) continue;
      const centred = Math.max((room - length) / 2, 12) - line[axis] * this.scale;
      this[axis] = Math.min(Math.max(centred, room - (frame[axis] + frame[side]) * this.scale), 12 - frame[axis] * this.scale);
    }
    this.apply();
  }

  turn() {
    this.angle += Math.PI / 2;
    this.fit();
  }

  zoom(factor, [x, y] = [this.element.clientWidth / 2, this.element.clientHeight / 2]) {
    factor = Math.min(Math.max(this.scale * factor, 100 / Math.max(...this.size)), 12) / this.scale;
    Object.assign(this, { scale: this.scale * factor, x: x - (x - this.x) * factor, y: y - (y - this.y) * factor });
    this.apply();
  }

  apply() {
    if (!this.scale) return;
    this.stage.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
    this.paper.setAttribute("transform", `rotate(${(this.angle * 180) / Math.PI})`);
    for (const name of ["x", "y", "width", "height"]) this.box.setAttribute(name, this.drawing?.box[name] ?? 0);
  }

  /** Resolve to the corners of a box in the scan's pixels, or to null if the user gives up. */
  draw(isNew) {
    this.finish(false);
    const frame = this.frame;
    const usual = { x: frame.x + frame.width / 10, y: frame.y, width: frame.width * 0.8, height: frame.height / 20 };
    const box = this.line ? bounds(this.line.polygon, this.angle) : usual;
    if (isNew) box.y += box.height;
    return new Promise((resolve) => {
      this.drawing = { box, resolve };
      this.setMode();
      this.canvas.focus();
    });
  }

  finish(isKept) {
    const drawing = this.drawing;
    this.drawing = null;
    this.setMode();
    drawing?.resolve(isKept ? corners(drawing.box).map((point) => turned(point, -this.angle)) : null);
  }

  setMode() {
    this.element.classList.toggle("is-drawing", Boolean(this.drawing));
    this.hint.hidden = !this.drawing;
    this.apply();
  }

  key(event) {
    if (!this.drawing) return;
    const box = this.drawing.box;
    if (event.key in ARROWS) {
      const [dx, dy] = ARROWS[event.key].map((step) => (6 * step) / this.scale);
      if (event.shiftKey) Object.assign(box, { width: Math.max(box.width + dx, 8), height: Math.max(box.height + dy, 8) });
      else Object.assign(box, { x: box.x + dx, y: box.y + dy });
      this.apply();
    } else if (event.key === "Enter" || event.key === "Escape") this.finish(event.key === "Enter");
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  place(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  wheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return this.zoom(Math.exp(-Math.max(Math.min(event.deltaY, 30), -30) / 100), this.place(event));
    Object.assign(this, { x: this.x - event.deltaX, y: this.y - event.deltaY });
    this.apply();
  }

  down(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, this.place(event));
    this.press = { start: this.place(event), line: event.target.dataset.line, hasMoved: this.pointers.size > 1 };
  }

  move(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return;
    const [now, start] = [this.place(event), this.press.start];
    const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    this.pointers.set(event.pointerId, now);
    this.press.hasMoved ||= distance(now, start) > 4;
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) return this.zoom(distance(now, other) / Math.max(distance(last, other), 1), other);
    if (this.drawing) this.drawing.box = bounds([start, now].map(([x, y]) => [(x - this.x) / this.scale, (y - this.y) / this.scale]), 0);
    else Object.assign(this, { x: this.x + now[0] - last[0], y: this.y + now[1] - last[1] });
    this.apply();
  }

  up(event) {
    if (!this.pointers.delete(event.pointerId)) return;
    if (this.drawing && this.press.hasMoved) this.finish(true);
    else if (!this.drawing && !this.press.hasMoved && this.press.line) this.onPick(this.press.line);
  }
}
