// SPDX-License-Identifier: MIT
// Puts the page together from the data at its end, and lists the findings.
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
          "button", {type: "button", ariaPressed: "false", onclick},
          element("span", {className: "headline"},
                  element("span", {className: "rank"}, String(rank + 1)),
                  finding.duration && hasMoment(finding) ? element("b", {}, finding.length) : null,
                  element("span", {className: "quiet"},
                          finding.count > 1 ? `${who} ×${count(finding.count)}` : who),
                  element("span", {className: "cause"}, finding.cause)),
          element("span", {className: "story"}, visible(finding.text))),
      more.length ? element("div", {className: "more"}, ...more) : null);
}

/**
 * Returns a function that chooses one by its rank from 0, or with -1 none.
 * @param {Report} report
 * @param {Timeline} timeline
 * @returns {(rank: number) => void}
 */
function showFindings(report, timeline) {
  const cards =
      report.findings.map((finding, rank) => findingCard(finding, rank, () => goTo(rank)));

  /** @param {number} rank */
  function goTo(rank) {
    cards.forEach((card, place) => {
      card.classList.toggle("chosen", place === rank);
      card.firstElementChild.ariaPressed = String(place === rank);
    });
    timeline.visit(report.findings[rank] || null);
    if (rank < 0)
      return;
    cards[rank].scrollIntoView({block: "nearest"});
    $("#timeline").scrollIntoView({block: "nearest"});
  }

  $("#finding-list").append(...cards);
  $("#notes").append(...report.notes.map(note => element("p", {className: "note"}, visible(note))));
  if (report.findingsLeftOut)
    $("#findings")
        .append(element("p", {className: "note"},
                        `And ${count(report.findingsLeftOut)} more, which `,
                        element("code", {}, "--top N"), " shows."));
  if (report.verdict && !cards.length)
    $("#notes").append(element("p", {className: "verdict"}, visible(report.verdict)));
  $(".top").classList.toggle("plain", !cards.length);
  $("#findings").hidden = !cards.length && !$("#notes").firstChild;
  return goTo;
}

/**
 * It follows the system's setting until the button is pressed.
 * @param {() => void} redraw
 */
function offerThemes(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let dark = false;
  /** @param {boolean} wanted */
  const choose = wanted => {
    dark = wanted;
    theme.choose(dark ? "dark" : "light");
    $("#theme").textContent = dark ? "Light" : "Dark";
    redraw();
  };

  system.addEventListener("change", () => choose(system.matches));
  $("#theme").addEventListener("click", () => choose(!dark));
  choose(system.matches);
}

/** @returns {void} */
function start() {
  /** @type {Report} */
  const report = JSON.parse($("#data").textContent);

  moment.origin = report.origin;
  document.title = `${visible(report.title)} · Rubato`;
  $("#title").textContent = visible(report.title);
  $("#summary").textContent = visible(report.summary);
  $("#footer").textContent =
      `Made by Rubato ${report.version}. This page is as secret as its trace.`;

  const timeline = new Timeline(report), flame = new Flame(report.flame);
  const goTo = showFindings(report, timeline);

  steer(timeline, goTo);
  showViews(report.views, time => {
    goTo(-1);
    timeline.visitMoment(time);
    $("#timeline").scrollIntoView();
    $("#lanes").focus();
  });
  offerThemes(() => {
    timeline.redraw();
    flame.redraw();
  });
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
}

theme.choose(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
addEventListener("DOMContentLoaded", start);
