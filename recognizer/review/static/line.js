// One line: its image directly above its text box.

import { h, icon, show } from "./common.js";
import { bounds, slope } from "./scan.js";

const TALLEST = 76; // CSS pixels of a line's image
const LEFTWARD = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const REGIONS = { main: "Main text", margin: "Margin", other: "Other", table: "Table" };
const STATES = { draft: "Changed, not yet checked", dropped: "Left out" };

export class LineCard {
  /** `line` is what the server holds. What is in the box differs from it while `unsaved` is set. */
  constructor(line, { onInput, onCheck, onFocus }) {
    this.unsaved = null;
    this.picture = h("canvas", { "aria-hidden": "true", height: 0 });
    this.marks = h("div.marks", { dir: "auto", "aria-hidden": "true" });
    this.box = h("textarea", { rows: 1, dir: "auto", spellcheck: "false", autocapitalize: "off", autocomplete: "off", autocorrect: "off", maxlength: 2000 });
    this.button = h("button.tick", { tabindex: -1, onclick: () => onCheck(this) }, icon("check"));
    this.ordinal = h("span.ordinal");
    this.labels = h("div.labels");
    this.conflict = h("div.notice.conflict", { role: "alert", hidden: true });
    this.element = h("li.line", { onfocusin: () => onFocus(this) },
      this.ordinal,
      h("div.strip", { onclick: () => this.box.focus() }, this.picture),
      h("div.entry", {}, this.marks, this.box),
      this.button,
      this.labels,
      this.conflict);
    this.box.addEventListener("input", () => {
      if (this.box.value.includes("\n")) this.box.value = this.box.value.replaceAll("\n", " ");
      onInput(this);
    });
    this.take(line);
  }

  /** Show the server's line. Text that is on its way there, or in dispute, stays in the box. */
  take(line, keepsText = false) {
    const before = this.line;
    this.line = line;
    if (!this.unsaved && !this.isSending && this.conflict.hidden) {
      if (!keepsText && line.text !== this.seen?.[0]) this.box.value = line.text;
      this.seen = [line.text, line.state, line.polygon];
    }
    this.isPainted &&= JSON.stringify([before.polygon, before.doubtful]) === JSON.stringify([line.polygon, line.doubtful]);
    this.render();
  }

  get state() {
    return this.unsaved ?? this.sentState ?? this.line.state;
  }

  get isDone() {
    return this.state === "checked" || this.state === "dropped";
  }

  render() {
    const { line, state } = this;
    const doubtful = new Set(this.isDone ? [] : line.doubtful.map((word) => word.text));
    show(this.marks, `${this.box.value} `.split(/(\s+)/).map((part) => (doubtful.has(part) ? h("mark", {}, part) : part)));
    Object.assign(this.element.dataset, { id: line.id, state, leftward: LEFTWARD.test(this.box.value) });
    this.button.title = this.button.ariaLabel = this.isDone ? "Checked. Click to uncheck" : "Check this line";
    this.button.ariaPressed = this.isDone;
    const cell = line.row === null ? null : `Table, row ${line.row + 1}, column ${line.column + 1}`;
    const labels = [cell ?? (line.region !== "main" && REGIONS[line.region]), STATES[state], !line.polygon.length && "No place on the scan yet"];
    show(this.labels, labels.filter(Boolean).map((label) => h("span.chip", {}, label)));
  }

  number(position, language) {
    this.ordinal.textContent = position;
    this.box.ariaLabel = `Line ${position}`;
    this.box.lang = language ?? "";
  }

  dispute(theirs, keepMine) {
    const settle = (isMine) => {
      this.conflict.hidden = true;
      this.seen = [this.line.text, this.line.state, this.line.polygon];
      if (isMine) keepMine();
      else this.box.value = this.line.text;
      this.render();
      this.box.focus();
    };
    const isRedrawn = JSON.stringify(theirs.polygon) !== JSON.stringify(this.seen[2]);
    const change = isRedrawn ? "was split, joined or redrawn elsewhere, and now reads" : "was changed in another tab or in its file, to";
    this.conflict.hidden = false;
    show(this.conflict,
      h("span", {}, `Not saved: this line ${change} `, h("bdi.transcript", {}, `“${theirs.text}”`)),
      h("div.actions", {}, h("button", { onclick: () => settle(true) }, "Keep mine"), h("button", { onclick: () => settle(false) }, "Use that")));
  }

  /** Draw the line level, with its neighbours' ink faded and its doubtful words underlined. */
  paint(image, size) {
    const { line, picture } = this;
    const room = picture.parentElement.clientWidth;
    if (!image.naturalWidth || (this.isPainted && room === this.room)) return;
    Object.assign(this, { isPainted: true, room });
    if (!line.polygon.length) return void (picture.height = 0);
    const angle = -slope(line);
    const area = bounds(line.polygon, angle);
    const margin = area.height / 10;
    const [width, height] = [area.width + 2 * margin, area.height + 2 * margin];
    const scale = Math.min(room / width, TALLEST / height);
    picture.style.width = `${width * scale}px`;
    picture.width = width * scale * devicePixelRatio;
    picture.height = height * scale * devicePixelRatio;
    const pen = picture.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.scale(scale * devicePixelRatio, scale * devicePixelRatio);
    pen.translate(margin - area.x, margin - area.y);
    pen.save();
    pen.rotate(angle);
    pen.drawImage(image, 0, 0, ...size);
    const outside = new Path2D(`M${line.polygon.join("L")}Z`);
    outside.rect(-size[0], -size[1], 3 * size[0], 3 * size[1]);
    pen.fillStyle = "rgb(255 255 255 / 30%)";
    pen.fill(outside, "evenodd");
    pen.restore();
    pen.fillStyle = "#e2a72e";
    for (const { box } of line.doubtful.filter((word) => word.box)) {
      const word = bounds([box.slice(0, 2), box.slice(2)], angle);
      pen.fillRect(word.x, area.y + area.height + margin - 3 / scale, word.width, 3 / scale);
    }
  }
}

export function regionChooser(onchange) {
  const options = Object.entries(REGIONS).map(([value, label]) => h("option", { value, disabled: value === "table" }, label));
  return h("select", { "aria-label": "Region", onchange }, options);
}
