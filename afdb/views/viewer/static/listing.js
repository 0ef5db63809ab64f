// The matches of one search. They are fetched a page at a time, and shown a page at a time.

import { corpusChanges, get } from "./api.js";
import { byId, element, fill, note, number } from "./dom.js";

const MARKS = { accepted: "✓", rejected: "✗", gone: "–" };

export class Listing {
  #listedAt = corpusChanges;

  constructor({ search, blind, sounds, page_size, matches, more }, choose) {
    Object.assign(this, { search, blind, sounds, pageSize: page_size, matches, more, total: null, choose });
    this.current = -1;
    this.finished = false;
  }

  get outdated() {
    return this.#listedAt !== corpusChanges;
  }

  // A list that names speakers is not shown once the corpus has changed. A new search takes its place.
  get withdrawn() {
    return this.outdated && !this.blind;
  }

  get match() {
    return this.finished ? undefined : this.matches[this.current];
  }

  get pageStart() {
    return Math.floor(Math.max(this.current, 0) / this.pageSize) * this.pageSize;
  }

  // Whether there is a match at this index, once enough pages are here.
  async has(index) {
    while (index >= this.matches.length && this.more) {
      this.fetching ??= this.#fetchPage().finally(() => (this.fetching = undefined));
      await this.fetching;
    }
    return !this.withdrawn && index >= 0 && index < this.matches.length;
  }

  async #fetchPage() {
    const page = await get(`searches/${this.search}/matches`, { offset: this.matches.length });
    this.matches.push(...page.matches);
    this.more = page.more;
  }

  isOpen(match) {
    return !match.verdict && !match.gone;
  }

  // After the current match, or else among those that were skipped. Undefined if none is left.
  async nextUnjudged() {
    for (let index = this.current + 1; await this.has(index); index++) if (this.isOpen(this.matches[index])) return index;
    const skipped = this.matches.findIndex((match) => this.isOpen(match));
    return skipped < 0 ? undefined : skipped;
  }

  // Take over the verdicts as the server has them.
  async refresh() {
    const states = await get(`searches/${this.search}/states`, { count: this.matches.length });
    states.forEach((state, index) => Object.assign(this.matches[index], state));
  }

  draw() {
    if (this.withdrawn) return;
    const start = this.pageStart;
    const page = this.matches.slice(start, start + this.pageSize);
    const total = this.total === null ? "" : ` of ${number(this.total)}`;
    const range = `Matches ${number(start + 1)}–${number(start + page.length)}${total}`;
    byId("page-title").textContent = page.length ? range : "No matches";
    byId("match-card").hidden = !page.length;
    byId("previous-page").disabled = start === 0;
    byId("next-page").disabled = !this.more && start + page.length >= this.matches.length;
    const lines = page.map((match, index) => this.#line(match, start + index));
    fill(byId("matches"), lines.length ? lines : note("Nothing fits this search."));
    this.#reveal(lines[this.current - start]);
  }

  // Only the list scrolls, so that the scene stays where it is.
  #reveal(line) {
    const list = byId("matches");
    if (!line) return void (list.scrollTop = 0);
    const lowest = line.offsetTop + 2 * line.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), line.offsetTop - line.offsetHeight);
  }

  #line(match, index) {
    const cell = (className, text, title = text ?? "") => element("span", { className, title }, text);
    const { speaker_id, recording_id, visit, role, anchor_s, word, phone, gone } = match;
    const state = gone ? "gone" : (match.verdict ?? "");
    const who = () => [
      cell(`who ${role ?? ""}`, [speaker_id, visit].filter(Boolean).join(", "), `Speaker ${speaker_id}, recording ${recording_id}`),
      cell("when", `${anchor_s.toFixed(2)} s`),
    ];
    return element(
      "li",
      { className: index === this.current && !this.finished ? "current" : "", onclick: () => this.choose(index) },
      cell(`verdict ${state}`, MARKS[state], gone ? "Its recording was replaced or removed" : state),
      this.blind || gone ? cell("who", `Match ${number(index + 1)}`) : who(),
      !gone && [cell("word", word), cell("phone", phone)],
    );
  }
}
