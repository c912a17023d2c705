// SPDX-License-Identifier: MIT
// The list of findings.
"use strict";

/**
 * So that a line breaks between options, and not after their dashes.
 * @param {string} command
 * @returns {(Node | string)[]}
 */
const words = command =>
    command.split(/( )(?=--)/)
        .map(part => (part.startsWith("--") ? element("span", {}, part) : part));

/**
 * @param {Finding} finding
 * @param {number} rank
 * @param {() => void} onclick
 * @returns {HTMLElement}
 */
function findingCard(finding, rank, onclick) {
  const who = finding.victim.comm === null ? "" : visible(finding.victim.comm);
  const more = finding.messages.map(
      ({time, task, text}) => element(
          "code", {className: "message"},
          `${moment(time, 6)} ${visible(task.comm || "")}: ${visible(text.replace(/\n$/, ""))}`));

  if (finding.command)
    more.push(element("code", {className: "command"}, ...words(visible(finding.command))));
  if (finding.advice)
    more.push(element("p", {}, `To try: ${visible(finding.advice)}`));
  return element(
      "li", {className: "finding"},
      element(
          "button", {type: "button", onclick},
          element("span", {className: "headline"},
                  element("span", {className: "rank"}, String(rank + 1)),
                  finding.duration && hasMoment(finding) ? element("b", {}, finding.length) : null,
                  element("span", {className: "quiet"},
                          finding.count > 1 ? `${who} ×${count(finding.count)}` : who),
                  element("span", {className: "cause"}, finding.cause)),
          element("span", {className: "story"}, visible(finding.text))),
      more.length ? element("div", {className: "more"}, ...more) : null);
}

class Findings {
  /** @param {Moves} moves */
  constructor(moves) {
    this.moves = moves;
    this.chosen = "";
    /** @type {Map<string, HTMLElement>} */
    this.cards = new Map();
  }

  /**
   * Gives each its id, which unlike its rank stays the same while a trace grows.
   * @param {Report} report nothing until it is made
   */
  load(report) {
    const findings = report?.findings || [], notes = report?.notes || [];
    const last =
        report ? !findings.length && report.verdict : "The findings come once the trace is read.";

    this.cards.clear();
    findings.forEach((finding, rank) => {
      const id = `${finding.victim.tid}@${moment(finding.time)}`;

      finding.id = this.cards.has(id) ? `${id}/${rank}` : id;
      this.cards.set(finding.id, findingCard(finding, rank, () => this.moves.visit(finding)));
    });
    $("#finding-list").replaceChildren(...this.cards.values());
    $("#notes").replaceChildren(
        ...notes.map(note => element("p", {className: "note"}, visible(note))),
        ...last ? [element("p", {className: "verdict"}, visible(last))] : []);
    $("#more-findings").hidden = !report?.findingsLeftOut;
    $("#more-findings span").textContent = count(report?.findingsLeftOut || 0);
    $(".top").classList.toggle("plain", Boolean(report) && !findings.length);
    $("#findings").hidden = !findings.length && !$("#notes").firstChild;
    this.update();
  }

  /** Takes up the address. */
  update() {
    const chosen = address.get("finding");

    for (const [id, card] of this.cards) {
      card.classList.toggle("chosen", id === chosen);
      card.firstElementChild.setAttribute("aria-pressed", String(id === chosen));
    }
    if (chosen !== this.chosen)
      this.cards.get(chosen)?.scrollIntoView({block: "nearest"});
    this.chosen = chosen;
  }
}
