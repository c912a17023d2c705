// SPDX-License-Identifier: MIT
// Keys and buttons, for the timeline.
"use strict";

/** @param {Moves} moves */
function offerKeys(moves) {
  const {timeline} = moves;
  /** @type {Record<string, () => unknown>} By keys, and by the id of a button. */
  const actions = {
    "+ = w #zoom-in": () => moves.zoom(1 / 2),
    "- _ s #zoom-out": () => moves.zoom(2),
    "0 #zoom-all": () => address.go({view: ""}),
    "arrowleft a": () => moves.pan(-timeline.length / 5),
    "arrowright d": () => moves.pan(timeline.length / 5),
    "arrowup": () => moves.stepRow(-1),
    "arrowdown": () => moves.stepRow(1),
    ", #slice-before": () => moves.stepSlice(-1),
    ". #slice-after": () => moves.stepSlice(1),
    "enter f #slice-fit": () => moves.fit(),
    "g #slice-link": () => moves.followLink(),
    "m #slice-measure": () => moves.measure(true, true),
    "[": () => moves.measure(true, false),
    "]": () => moves.measure(false, true),
    "n": () => moves.stepFinding(1),
    "p": () => moves.stepFinding(-1),
    "/": () => $("#task-filter").focus(),
    "escape": () => moves.escape(),
    "#measure-clear": () => address.go({range: ""}),
  };
  const byKey = new Map(Object.entries(actions).flatMap(
      ([names, action]) => names.split(" ").map(name => [name, action])));

  for (const [name, action] of byKey)
    if (name.startsWith("#"))
      $(name).addEventListener("click", action);
  addEventListener("keydown", event => {
    const target = /** @type {HTMLElement} */ (event.target), key = event.key.toLowerCase();
    // Many keyboards make [ and ] with AltGr, which some report as Ctrl and Alt.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;

    if (target.id === "task-filter" && key === "enter")
      moves.focus();
    // Letters and signs work anywhere. Arrows, Enter and Escape have other jobs elsewhere.
    if (!byKey.has(key) || isShortcut || target.matches("input, select") ||
        (key.length > 1 && target !== timeline.scroller))
      return;
    event.preventDefault();
    byKey.get(key)();
  });
}
