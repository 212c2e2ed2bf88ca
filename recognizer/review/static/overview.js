// The collection at a glance: progress, what to correct next, and all pages.

import { ask, counted, explained, h, icon, meter, number, percent, show, toast } from "./common.js";

const FILTERS = { all: "All", new: "Not begun", begun: "Begun", done: "Checked" };

export async function overview(parameters) {
  const collection = await ask(`collection?${parameters}`);
  const grid = h("div.grid");
  const pager = h("div.pager");
  const filters = Object.entries(FILTERS).map(([value, label]) => h("button", { value, onclick: () => choose("show", value) }, label));
  let latest = 0;

  async function choose(name, value) {
    parameters.delete("start");
    parameters.set(name, value);
    history.replaceState(null, "", `#/?${parameters}`);
    const turn = ++latest;
    try {
      const answer = await ask(`collection?${parameters}`);
      if (turn === latest) list(answer);
    } catch (error) {
      toast(explained(error));
    }
  }

  function list({ shown, matching, step }) {
    const start = Number(parameters.get("start")) || 0;
    for (const filter of filters) filter.ariaPressed = filter.value === (parameters.get("show") ?? "all");
    show(grid, shown.map(tile), !shown.length && h("p.muted", {}, "No page matches."));
    show(pager, matching > step && [
      h("button", { disabled: !start, onclick: () => choose("start", Math.max(start - step, 0)) }, icon("left"), "Previous"),
      h("span.muted", {}, `${number(start + 1)}–${number(start + shown.length)} of ${number(matching)}`),
      h("button", { disabled: start + step >= matching, onclick: () => choose("start", start + step) }, "Next", icon("right")),
    ]);
  }

  list(collection);
  const order = h("select", { "aria-label": "Order", onchange: () => choose("order", order.value) },
    h("option", { value: "name" }, "By name"),
    h("option", { value: "doubt", selected: parameters.get("order") === "doubt" }, "Least sure first"));
  const name = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", value: parameters.get("name"), oninput: () => choose("name", name.value) });
  const element = h("div.sheet", {},
    collection.faults.map((fault) => h("p.notice", {}, fault)),
    summary(collection),
    collection.queue.length > 0 && [
      h("div.heading", {}, h("h2", {}, "Correct these next"), h("span.muted", {}, "Pages that you have begun, then those where the model has most to learn")),
      h("div.queue", {}, collection.queue.map(queued)),
    ],
    h("div.heading", {}, h("h2", {}, "All pages"), h("div.controls", {}, h("div.segments", { role: "group", "aria-label": "Show" }, filters), order, name)),
    grid,
    pager);
  return { title: collection.name, element };
}

function summary({ pages, finished, lines, done, lesson, queue }) {
  const figure = (value, label) => h("div.figure", {}, h("strong", {}, value), h("span", {}, label));
  return h("section.card.summary", {},
    h("div.progress", {}, h("h1", {}, `${number(done)} of ${counted(lines, "line")} checked`), meter(done, lines, "Lines checked")),
    figure(`${number(finished)} / ${number(pages)}`, "pages finished"),
    lesson && figure(percent(lesson.after), "of letters misread"),
    queue.length > 0 && h("a.button.primary", { href: `#/page/${queue[0].id}` }, done ? "Carry on" : "Start correcting", icon("right")));
}

const picture = (page) => h("img", { src: `/api/pages/${page.id}/thumbnail`, alt: "", loading: "lazy", onerror: (event) => event.target.removeAttribute("src") });

function queued(page) {
  const reason = page.begun ? `${counted(page.lines - page.done, "line")} left` : `${counted(page.lines, "line")}, ${Math.round(100 * page.confidence)}% sure`;
  return h("a.card.queued", { href: `#/page/${page.id}`, title: page.name },
    picture(page),
    h("div", {}, h("bdi.name", {}, page.name), h("span.muted", {}, reason), meter(page.done, page.lines, "Lines checked")));
}

function tile(page) {
  const state = !page.lines ? h("span.muted", {}, "No lines found")
    : page.done === page.lines ? h("span.good", {}, icon("check"), "Checked")
    : h("span.muted", {}, page.done ? `${page.done} of ${page.lines} checked` : `${Math.round(100 * page.confidence)}% sure`);
  return h("a.card.tile", { href: `#/page/${page.id}`, title: page.name },
    picture(page),
    meter(page.done, page.lines, "Lines checked"),
    h("div", {}, h("bdi.name", {}, page.name), state));
}
