// SPDX-License-Identifier: MIT
// A file cannot make a report on a range, as a server does. It adds up its slices instead.
"use strict";

/** @type {[string, string[]][]} */
const STATES = [
  ["Running", ["running"]],
  ["Waiting for a CPU", ["woken", "preempted"]],
  ["Blocked", ["blocked"]],
  ["Asleep", ["asleep"]],
];
/** @type {[string, string[]][]} */
const TALLIES = [
  ["Syscalls", ["calls"]],
  ["Interrupts", ["irqs", "softirqs"]],
  ["Spans", ["spans", "sections", "marked"]],
  ["Functions", ["functions"]],
  ["Requests", ["requests"]],
];

class Tally {
  /**
   * @param {Sheet} sheet
   * @param {Track[]} tracks
   * @param {Stretch} range
   */
  constructor(sheet, tracks, range) {
    this.sheet = sheet;
    this.tracks = tracks;
    this.range = range;
    this.metMerged = false;
  }

  /**
   * Each slice of those kinds, with its time within the range.
   * @param {Track} track
   * @param {string[]} kinds
   * @param {(lane: Lane, at: number, ns: number) => void} visit
   */
  each(track, kinds, visit) {
    const [from, to] = this.range;

    for (const kind of kinds)
      for (let depth = 0; depth < track.depths[kind]; depth++) {
        const lane = this.sheet.lane({track, kind, depth});

        for (const at of lane.within(from, to)) {
          const ns = Math.min(lane.end[at], to) - Math.max(lane.start[at], from);

          this.metMerged ||= lane.count[at] > 1;
          if (ns || lane.start[at] === lane.end[at])
            visit(lane, at, Math.round(ns * lane.share(at)));
        }
      }
  }

  /**
   * @param {string} title
   * @param {[string, Column["kind"]][]} columns
   * @param {Cell[][]} rows by the third cell, the largest first
   * @returns {TableData}
   */
  table(title, columns, rows) {
    /** @param {string} text */
    const keyOf = text => text.toLowerCase().replaceAll(" ", "_");

    return {
      name: `range.${keyOf(title)}`,
      title,
      whole: 0,
      total: rows.length,
      columns: columns.map(([text, kind]) => ({key: keyOf(text), title: text, kind})),
      rows: rows.sort((a, b) => figureOf(b[2]) - figureOf(a[2])),
    };
  }

  /** @returns {TableData} */
  states() {
    const rows = this.tracks.filter(track => track.kind === "task").flatMap(track => {
      const sums = STATES.map(([, kinds]) => {
        let sum = 0;

        this.each(track, kinds, (_lane, _at, ns) => sum += ns);
        return sum;
      });
      /** @type {Cell[]} */
      const row = [track.names.join(" → "), [String(track.id), track.id], ...sums.map(lengthCell)];

      return sums.some(Boolean) ? [row] : [];
    });

    return this.table(
        "Tasks",
        [
          ["Task", "text"], ["TID", "id"],
          ...STATES.map(([title]) => /** @type {[string, "length"]} */ ([title, "length"]))
        ],
        rows);
  }

  /**
   * @param {string} title
   * @param {string[]} kinds
   * @returns {TableData}
   */
  byName(title, kinds) {
    /** @type {Map<string, {number: number, total: number, longest: number, start: number}>} */
    const sums = new Map();

    for (const track of this.tracks)
      this.each(track, kinds, (lane, at, ns) => {
        const isOne = lane.count[at] === 1, length = isOne ? lane.end[at] - lane.start[at] : -1;
        const text = isOne ? lane.label(at).raw : "(merged)";
        const name = kinds[0] === "calls" || kinds[0] === "requests" ? text.split(" ")[0] : text;
        const sum = sums.get(name) || {number: 0, total: 0, longest: -1, start: 0};

        sum.number += lane.count[at];
        sum.total += ns;
        if (length > sum.longest)
          Object.assign(sum, {longest: length, start: lane.start[at]});
        sums.set(name, sum);
      });
    return this.table(title,
                      [
                        ["Name", "text"], ["Count", "amount"], ["In the range", "length"],
                        ["Longest", "length"], ["Began at", "time"]
                      ],
                      [...sums].map(([
                                      name, {number, total, longest, start}
                                    ]) => [name, [count(number), number], lengthCell(total),
                                           longest < 0 ? null : lengthCell(longest),
                                           longest < 0 ? null : [moment(start, 6), start]]));
  }

  /**
   * @param {number} tasksLeftOut
   * @returns {ViewData}
   */
  view(tasksLeftOut) {
    const tables = [this.states(), ...TALLIES.map(([title, kinds]) => this.byName(title, kinds))];
    const notes = [
      this.metMerged &&
          "Some slices here are merged. They have no names, and one at an end of the range counts by its share.",
      tasksLeftOut && `This leaves out ${counted(tasksLeftOut, "task")} without a row.`,
    ];

    return {
      name: "range",
      needs: null,
      notes: notes.filter(Boolean),
      tables: tables.filter((table, at) => !at || table.total),
    };
  }
}

/**
 * @param {number} ns
 * @returns {Cell}
 */
const lengthCell = ns => [duration(ns), ns];
