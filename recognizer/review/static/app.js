// Shows the view that the address names.

import { ask, explained, h, show } from "./common.js";
import { editor } from "./editor.js";
import { exporter } from "./export.js";
import { overview } from "./overview.js";
import { searcher } from "./search.js";
import { teacher, watchTeaching } from "./teach.js";

const VIEWS = { pages: overview, page: editor, search: searcher, teach: teacher, export: exporter };
const main = document.getElementById("view");
let current = null;
let visits = 0;

async function route() {
  const visit = ++visits;
  await current?.leave?.();
  current = null;
  const address = new URL(location.hash.slice(1) || "/", location.origin);
  const [, first, id] = address.pathname.split("/");
  const name = Object.hasOwn(VIEWS, first) ? first : "pages";
  for (const link of document.querySelectorAll("[data-views]")) {
    link.ariaCurrent = link.dataset.views.split(" ").includes(name) ? "page" : null;
  }
  let view;
  try {
    view = await VIEWS[name](address.searchParams, id);
  } catch (error) {
    console.error(error);
    const back = h("a.button", { href: "#/" }, "Back to the pages");
    view = { title: "Not available", element: h("div.empty", {}, h("h1", {}, "This cannot be shown"), h("p", {}, explained(error)), back) };
  }
  if (visit !== visits) return;
  current = view;
  document.title = `${view.title} – Review`;
  main.dataset.view = name;
  show(main, view.element);
  main.scrollTop = 0;
  view.enter?.();
}

// The cookie holds the token from here on, so it need not stay in the browser's history.
history.replaceState(null, "", `/${location.hash}`);
addEventListener("hashchange", route);
document.getElementById("show-help").onclick = () => document.getElementById("help").showModal();
ask("summary").then(({ name }) => (document.getElementById("collection").textContent = name));
watchTeaching();
route();
