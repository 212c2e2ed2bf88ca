// Downloading the collection in any format.

import { ask, counted, explained, h, icon, number, show } from "./common.js";

const FORMATS = {
  "one-pdf": ["Searchable PDF", "All scans in one file, with invisible text over each word."],
  pdf: ["A PDF for each scan", "The same, with the names and folders of your scans."],
  text: ["Plain text", "A text file for each page."],
  page: ["PAGE XML", "With the images, ready to upload to Transkribus."],
  alto: ["ALTO XML", "With the images, for eScriptorium and library viewers."],
  tei: ["TEI", "For a digital edition. Each line points to its place on the scan."],
  hocr: ["hOCR", "Words and their positions, for search servers."],
  jsonl: ["JSON", "Lines, words, boxes and confidences, for your own programs."],
};

export async function exporter() {
  const { pages, finished } = await ask("summary");
  const outcome = h("div.stack", { "aria-live": "polite" });
  const button = h("button.primary", {}, icon("download"), "Export");
  const status = h("span.muted", { role: "status" });

  async function submit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    button.disabled = true;
    status.textContent = "Preparing the file…";
    show(outcome);
    try {
      const { url, name, faults } = await ask("export", { format: form.get("format"), only_checked: form.has("only") });
      const link = h("a", { href: url, download: name }, name);
      show(status, link, " is in your downloads.");
      show(outcome, faults.map((fault) => h("p.notice", {}, fault)));
      link.click();
    } catch (error) {
      show(status);
      show(outcome, h("p.notice", {}, explained(error)));
    }
    button.disabled = false;
  }

  const choices = Object.entries(FORMATS).map(([value, [title, text]], index) =>
    h("label.choice", {}, h("input", { type: "radio", name: "format", value, checked: !index }), h("div", {}, h("strong", {}, title), h("span.muted", {}, text))));
  const element = h("div.sheet.narrow", {},
    h("h1", {}, "Export"),
    h("p.lead", {}, `${counted(pages, "page")}, with your corrections. Unchecked lines have the model's reading.`),
    h("div.stack", {},
      h("form.card.padded", { onsubmit: submit },
        h("h2", {}, "Format"),
        h("div.choices", {}, choices),
        h("label.option", {}, h("input", { type: "checkbox", name: "only", disabled: !finished }), `Only the pages that are fully checked (${number(finished)})`),
        h("div.actions", {}, button, status)),
      outcome));
  return { title: "Export", element };
}
