// Teaching the model, and how far that has got.

import { ask, counted, explained, h, icon, meter, number, percent, show, toast } from "./common.js";

const PHASES = { preparing: "Collecting your lines", learning: "Learning", testing: "Testing on held-out lines", reading: "Reading the unchecked lines again" };
const LESSONS = {
  quick: ["Quick", "A minute or a few. Best while you are still correcting."],
  thorough: ["Thorough", "Longer as you correct more lines, and then with fewer errors."],
};
const ADVISED_LINES = 100;
const FEW_HELD_OUT = 20;
let listener = null;
let timer = null;

/** Keep the chip in the header, and the view if it is shown, up to date for as long as teaching goes on. */
export async function watchTeaching(status) {
  clearTimeout(timer);
  status ??= await ask("teaching").catch(() => null);
  const chip = document.getElementById("teaching");
  if (!chip.hidden && status && !status.is_busy && !listener) toast("Teaching has ended. See Teach for the result.");
  chip.hidden = !status?.is_busy;
  if (!status) return;
  chip.textContent = `${status.phase === "reading" ? "Reading" : "Teaching"} ${Math.round(100 * (status.progress ?? 0))}%`;
  listener?.(status);
  clearTimeout(timer);
  if (status.is_busy) timer = setTimeout(watchTeaching, 1000);
}

const post = (path, body) => ask(path, body).then(watchTeaching, (error) => toast(explained(error)));

export async function teacher() {
  const first = await ask("teaching");
  const panel = h("div.stack");
  const report = h("div.stack");
  const stop = h("button", { onclick: () => post("teaching/stop", {}) }, "Stop");
  const phases = h("ol.phases");
  const running = h("section.card.padded", {}, phases, h("div.actions", {}, stop, h("span.muted", {}, "You can go on correcting meanwhile.")));

  function update(status) {
    if (status.is_busy) {
      show(phases, steps(status));
      if (!running.isConnected) show(panel, running);
    } else show(panel, outcome(status), offer(status));
    show(report, status.lessons.length > 0 && [result(status.lessons.at(-1)), status.lessons.length > 1 && history(status.lessons)]);
  }

  const element = h("div.sheet.narrow", {},
    h("h1", {}, "Teach the model"),
    h("p.lead", {}, "It learns this handwriting from the lines that you have checked, and then reads the others again. Your own text is never changed."),
    h("div.stack", {}, panel, report));
  const enter = () => {
    listener = update;
    watchTeaching(first);
  };
  return { title: "Teach", element, enter, leave: () => (listener = null) };
}

function steps({ phase, progress, seconds_left: left }) {
  const now = Object.keys(PHASES).indexOf(phase);
  const time = left == null ? "" : left < 60 ? "Under a minute left" : `About ${counted(Math.round(left / 60), "minute")} left`;
  return Object.values(PHASES).map((label, index) =>
    h(`li.${index === now ? "now" : index < now || now < 0 ? "past" : "later"}`, {},
      h("span.step", {}, index < now || now < 0 ? icon("check") : index + 1),
      h("div", {}, h("div.between", {}, h("span", {}, label), index === now && h("span.muted", {}, time)), index === now && meter(progress || null, 1, label))));
}

function outcome({ phase, message, unread, waiting }) {
  return [
    phase === "failed" && h("p.notice", {}, `Teaching failed. ${message}`),
    phase === "stopped" && h("p.notice", {}, "Teaching was stopped before it had finished. Your corrections are safe."),
    unread > 0 && h("p.notice", {}, `${counted(unread, "page")} could not be read again. The program's window says why.`),
    waiting > 0 && h("p.notice.between", {},
      h("span", {}, `The newest model has yet to read ${counted(waiting, "page")}.`),
      h("button", { onclick: () => post("teaching", { lesson: "read" }) }, "Read them")),
  ];
}

function offer({ checked, fewest }) {
  const advice = checked < fewest ? `Check at least ${fewest} lines first.`
    : checked < ADVISED_LINES ? `That is enough to begin. ${ADVISED_LINES} or more teach it far better.`
    : "About one in eight is held out, to measure the result.";
  const choices = Object.entries(LESSONS).map(([value, [title, text]], index) =>
    h("label.choice", {}, h("input", { type: "radio", name: "lesson", value, checked: !index }), h("div", {}, h("strong", {}, title), h("span.muted", {}, text))));
  const submit = (event) => {
    event.preventDefault();
    post("teaching", { lesson: new FormData(event.target).get("lesson") });
  };
  return h("form.card.padded", { onsubmit: submit },
    h("h2", {}, `You have checked ${counted(checked, "line")}`),
    h("p.muted", {}, advice),
    h("div.choices", {}, choices),
    h("div.actions", {}, h("button.primary", { disabled: checked < fewest }, "Teach the model")));
}

function result({ before, after, lines, held_out: held, is_kept: isKept }) {
  const figure = (value, label, kind) => h(`div.figure.large.${kind}`, {}, h("strong", {}, percent(value)), h("span", {}, label));
  return h("section.card.padded", { id: "result" },
    h("h2", {}, !isKept ? "The new model was no better, so the earlier one stays" : after < before ? "The model has improved" : "The model reads as well as before"),
    h("div.comparison", {}, figure(before, "before", "plain"), icon("right"), figure(after, "after", isKept ? "good" : "plain")),
    h("p.muted", {},
      `The share of letters misread (CER) on ${counted(held, "checked line")} that it did not learn from. It learnt from ${number(lines)}.`,
      held < FEW_HELD_OUT && " With so few, the figures are rough."));
}

function history(lessons) {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  const when = (time) => new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return h("section.card.padded", {}, h("h2", {}, "All rounds"), h("table", {},
    row("th", ["When", "Lines", "Before", "After", "Kept"]),
    lessons.toReversed().map((lesson) => row("td", [when(lesson.time), number(lesson.lines), percent(lesson.before), percent(lesson.after), lesson.is_kept ? "Yes" : "No"]))));
}
