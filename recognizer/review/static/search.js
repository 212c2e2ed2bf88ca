// Search, with each hit's image.

import { ask, explained, h, icon, show } from "./common.js";

const STEP = 20;
const MOST = 200;
const LIKELY = 0.5; // score

export async function searcher(parameters) {
  const box = h("input", { type: "search", dir: "auto", placeholder: "A word, a name or a phrase", "aria-label": "Search for", value: parameters.get("q") });
  const results = h("div.results", { "aria-live": "polite" },
    h("p.hint", {}, "Search looks at the handwriting itself, so it finds words that the model has misread. Capitals and accents do not matter."));
  let latest = 0;

  async function find(limit) {
    const query = new URLSearchParams({ q: box.value.trim() });
    if (!query.get("q")) return;
    const turn = ++latest;
    history.replaceState(null, "", `#/search?${query}`);
    results.ariaBusy = true;
    let content;
    try {
      const { hits } = await ask(`search?${query}&limit=${limit}`);
      const group = (title, members) => (members.length ? [h("h2", {}, title), ...members.map(result)] : []);
      content = [
        ...group("Likely", hits.filter((hit) => hit.score >= LIKELY)),
        ...group("Less likely", hits.filter((hit) => hit.score < LIKELY)),
        !hits.length && h("p.hint", {}, "Nothing like that was found. Try a shorter part of the word."),
        hits.length === limit && limit < MOST && h("button.more", { onclick: () => find(limit + STEP) }, "Show more"),
      ];
    } catch (error) {
      content = [h("p.notice", {}, explained(error))];
    }
    if (turn !== latest) return;
    results.ariaBusy = false;
    show(results, content);
  }

  const submit = (event) => {
    event.preventDefault();
    find(STEP);
  };
  const form = h("form.finder", { role: "search", onsubmit: submit }, box, h("button.primary", {}, icon("search"), "Search"));
  const enter = () => {
    box.focus();
    find(STEP);
  };
  return { title: "Search", element: h("div.sheet.narrow", {}, h("h1", {}, "Search"), form, results), enter };
}

function result({ page, name, line, parts, score, checked, box }) {
  const place = new URLSearchParams([["line", line], ...(box ?? []).map((side) => ["box", side])]);
  return h("a.card.hit", { href: `#/page/${page}?${new URLSearchParams({ line })}` },
    h("div.source", {},
      h("bdi.name", {}, name),
      checked ? h("span.chip.good", {}, icon("check"), "Checked") : h("span.chip", {}, `Match ${Math.round(100 * score)}%`)),
    box && h("img", { src: `/api/pages/${page}/snippet?${place}`, alt: "", loading: "lazy", onerror: (event) => event.target.remove() }),
    h("p.transcript", { dir: "auto" }, parts[0], h("mark", {}, parts[1]), parts[2]));
}
