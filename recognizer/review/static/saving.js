// Sends one page's changes to the server, one at a time and in order.

import { ask, Refusal, toast } from "./common.js";

const PAUSE = 150; // milliseconds after a keystroke
const RETRY = 2000;

export class Saver {
  /** `onPage(page, card)` gets each new state of the page, with the card whose text was saved. */
  constructor(page, onPage) {
    Object.assign(this, { page, onPage, queue: Promise.resolve(), pending: 0, waiting: new Set() });
  }

  get isIdle() {
    return !this.pending && !this.waiting.size;
  }

  /** Save what is in the card's box, as a "draft" or as "checked". */
  type(card, state) {
    card.unsaved = state;
    card.render();
    this.waiting.add(card);
    this.status();
    clearTimeout(this.timer);
    if (state === "draft") this.timer = setTimeout(() => this.flush(), PAUSE);
    else this.flush();
  }

  flush() {
    clearTimeout(this.timer);
    for (const card of this.waiting) this.enqueue(() => this.send(card));
    this.waiting.clear();
    return this.queue;
  }

  /** Resolve to whether the change was made. `details` is called when its turn has come. */
  change(action, details = () => ({})) {
    this.flush();
    return this.enqueue(async () => {
      try {
        this.take(await ask(`pages/${this.page.id}/${action}`, { revision: this.page.revision, ...details() }));
        return true;
      } catch (error) {
        toast(error instanceof Refusal ? error.message : "The program is not answering, so nothing was changed.");
        await this.fetch();
        return false;
      }
    });
  }

  refresh() {
    return this.enqueue(() => this.fetch());
  }

  async fetch() {
    const page = await ask(`pages/${this.page.id}`).catch(() => null);
    if (page && page.revision !== this.page.revision) this.take(page);
  }

  async send(card) {
    const state = card.unsaved;
    if (!state) return;
    if (!card.conflict.hidden) return void (card.unsaved = null);
    const body = { line: card.line.id, text: card.box.value.toWellFormed(), state, seen: card.seen };
    Object.assign(card, { unsaved: null, isSending: true, sentState: state });
    const answer = await ask(`pages/${this.page.id}/type`, body).catch((error) => error);
    Object.assign(card, { isSending: false, sentState: null });
    const page = answer instanceof Error ? answer.body : answer;
    const line = page?.lines?.find(({ id }) => id === body.line);
    document.getElementById("offline").hidden = !(answer instanceof Error) || (answer instanceof Refusal && answer.status !== 403);
    if (!(answer instanceof Error)) {
      this.fault = null;
      card.seen = [line.text, line.state, line.polygon];
      this.take(page, card);
    } else if (answer.status === 409) {
      card.unsaved = null;
      if (line) card.dispute(line, () => this.type(card, state));
      else toast(`${answer.message} You had typed: ${card.box.value}`, { stays: true });
      this.take(page);
    } else {
      if (answer instanceof Refusal && this.fault !== answer.message) toast(`Not saved. ${answer.message}`, { stays: true });
      this.fault = answer.message;
      card.unsaved ??= state;
      this.waiting.add(card);
      this.timer = setTimeout(() => this.flush(), RETRY);
    }
  }

  take(page, card) {
    if (page.warning && page.warning !== this.page.warning) toast(page.warning);
    this.page = page;
    this.onPage(page, card);
  }

  enqueue(task) {
    this.pending++;
    const result = this.queue.then(task).finally(() => {
      this.pending--;
      this.status();
    });
    this.queue = result.catch(console.error);
    this.status();
    return result;
  }

  status() {
    const isStuck = this.fault || document.querySelector(".conflict:not([hidden])");
    const [state, text] = isStuck ? ["failed", "Not saved"] : this.isIdle ? ["saved", "Saved"] : ["saving", "Saving…"];
    Object.assign(document.getElementById("saving"), { className: state, textContent: text });
  }
}
