// SPDX-License-Identifier: MIT
// Puts the page together, from the data at its end or else from its server.
"use strict";

const THEME_KEY = "rubato-theme";
const darkSystem = matchMedia("(prefers-color-scheme: dark)");

/**
 * The reader's own choice, which is no part of the address; or else the system's.
 * @param {string} [choice] to keep
 * @returns {string}
 */
function themeName(choice) {
  try {
    if (choice)
      localStorage.setItem(THEME_KEY, choice);
    choice = localStorage.getItem(THEME_KEY);
  } catch {
    // A browser may forbid storage. The choice then lasts as long as the page.
  }
  return choice || (darkSystem.matches ? "dark" : "light");
}

/** @param {() => void} redraw */
function offerThemes(redraw) {
  /** @param {string} name */
  const choose = name => {
    theme.choose(name);
    $("#theme").textContent = name === "dark" ? "Light" : "Dark";
    redraw();
  };

  darkSystem.addEventListener("change", () => choose(themeName()));
  $("#theme").addEventListener("click",
                               () => choose(themeName($("#theme").textContent.toLowerCase())));
  choose(themeName());
}

/** @param {Progress} progress */
function showProgress({work, done, all, follows}) {
  const bar = /** @type {HTMLProgressElement} */ ($("#progress progress"));
  const job = work === "timeline" ? "Reading" : "Looking for findings in";

  $("#progress").hidden = !work && !follows;
  bar.hidden = !work;
  bar.value = done / (all || 1);
  $("#progress span").textContent =
      work ? `${job} ${all ? counted(all, "event") : "the trace"}` : "Following the trace";
}

/** @param {string} text */
function showTrouble(text) {
  $("#trouble").hidden = false;
  $("#trouble").textContent = text;
}

/** @param {Outline} outline */
function showHead({title, version, report}) {
  document.title = `${visible(title)} · Rubato`;
  $("#title").textContent = visible(title);
  $("#summary").textContent = visible(report?.summary || "");
  $("#footer").textContent = `Made by Rubato ${version}. This page is as secret as its trace.`;
}

/** @returns {void} */
function start() {
  const source = $("#data") ? new FileSource(JSON.parse($("#data").textContent)) :
                              new ServerSource(showTrouble);
  const timeline = new Timeline(source), moves = new Moves(timeline);
  const findings = new Findings(moves), flame = new Flame(source), views = new Views(moves);

  for (const link of document.querySelectorAll("nav [data-section]"))
    link.addEventListener("click",
                          () => $(`#${link.getAttribute("data-section")}`).scrollIntoView());
  offerThemes(() => {
    timeline.redraw();
    flame.redraw();
  });
  source.watch(outline => {
    const isFirst = !timeline.data;

    moment.origin = outline.origin;
    showHead(outline);
    findings.load(outline.report);
    timeline.load(outline);
    flame.load(outline.flame);
    views.load(outline.report);
    if (!isFirst)
      return;
    steer(moves);
    offerKeys(moves);
    address.listeners.push(...[findings, timeline, flame, views].map(part => () => part.update()));
  }, showProgress);
}

theme.choose(themeName());
addEventListener("DOMContentLoaded", start);
