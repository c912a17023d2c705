// SPDX-License-Identifier: MIT
// The timeline's rows, and their order. A row has layers, each of which is a lane of its track.
"use strict";

const HEADING_HEIGHT = 22;
const CAST_MAX = 16;  // tasks of a finding
/** @type {Record<string, string>} */
const TITLES = {
  marks: "Marks",
  messages: "Messages",
  task: "task",
  stops: "All CPUs"
};
const SPANS = ["spans", "sections", "marks", "functions"];
const MACHINE = ["frames", "marks", "messages", "cpu", "gpu", "disk"];

/**
 * A task's name at that time, or else all that it has had.
 * @param {Track} track
 * @param {number} [time]
 * @returns {string}
 */
function nameOf({title, kind, names = [], since = []}, time) {
  const at = Math.max(0, since.filter(each => each <= time).length - 1);

  return visible(title || (time === undefined ? names.join(" → ") : names[at]) || TITLES[kind] ||
                 "");
}

/**
 * @param {Track} track
 * @param {number} [time]
 * @returns {string}
 */
const titleOf = (track, time) =>
    nameOf(track, time) + (track.kind === "task" ? ` (${track.id})` : "");

/**
 * @param {Track} track
 * @param {string[]} kinds
 * @param {number} [depth]
 * @returns {Layer[]}
 */
const layersOf = (track, kinds, depth = 0) =>
    kinds.filter(kind => track.depths[kind] > depth).map(kind => ({track, kind, depth}));

/**
 * @param {Track} track
 * @returns {Row[]}
 */
function rowsOf(track) {
  /** @type {Row[]} */
  const rows = [];

  for (const {part, name = "", height, kinds} of PARTS) {
    const least = Number(part === "runs" && track.kind === "cpu");
    const deepest = Math.max(least, ...kinds.map(kind => track.depths[kind] || 0));

    for (let depth = 0; depth < deepest; depth++)
      rows.push({
        id: `${track.key}/${part}${depth || ""}`,
        track,
        name: depth ? "" : name,
        height,
        joined: true,
        layers: layersOf(track, kinds, depth),
      });
  }
  const [first = {id: `${track.key}/states`, track, height: 20, layers: []}, ...rest] = rows;
  const leftOut = track.leftOut ? `${count(track.leftOut)} left out` : "";
  const id = track.kind === "task" ? track.id : track.pid < 0 ? "" : `pid ${track.pid}`;

  return [
    {
      ...first,
      name: "",
      height: Math.max(first.height, 20),
      note: [leftOut, id].filter(String).join(", "),
      joined: false,
    },
    ...rest
  ];
}

class Rows {
  /** @param {TimelineData} data */
  constructor(data) {
    this.data = data;
    this.byKey = new Map(data.tracks.map(track => [track.key, track]));
    this.tasks = this.ofKind("task");
    this.cpus = this.ofKind("cpu");
    this.stops = this.ofKind("stops").flatMap(track => layersOf(track, ["paused", "suspended"]));
  }

  /**
   * @param {string} kind
   * @returns {Track[]}
   */
  ofKind(kind) {
    return this.data.tracks.filter(track => track.kind === kind);
  }

  /**
   * Several tasks may have had it.
   * @param {number} tid
   * @returns {Track[]}
   */
  withTid(tid) {
    return this.tasks.filter(track => track.id === tid);
  }

  /**
   * Its tasks, under the names that it has for them.
   * @param {Finding} finding
   * @returns {Map<Track, {name: string, role: string}>}
   */
  cast(finding) {
    const cast = new Map();
    /** @type {[Task[], string][]} */
    const roles = [
      [[finding.victim], "victim"],
      [finding.chain.filter(task => task.tid !== finding.culprit.tid), "waker"],
      [[finding.culprit], "culprit"],
      [finding.path, "on its path"],
    ];

    for (const [tasks, role] of roles)
      for (const {tid, comm} of tasks)
        for (const track of this.withTid(tid).filter(each => !cast.has(each)))
          if (cast.size < CAST_MAX)
            cast.set(track, {name: visible(comm), role});
    return cast;
  }

  /**
   * Headings, and the tracks under each. A track comes under the first that has it.
   * @param {Finding} finding
   * @param {Track[]} cast
   * @param {string} filter
   * @returns {[string, Track[]][]}
   */
  groups(finding, cast, filter) {
    const {tracks, tasksLeftOut, seriesLeftOut, scheduled} = this.data;
    const more = tasksLeftOut ? `; ${counted(tasksLeftOut, "task")} without a row` : "";
    const tasks = filter ? [] : this.tasks;
    const found = filter ? tracks.filter(track => track.kind !== "stops" &&
                                             (titleOf(track).toLowerCase().includes(filter) ||
                                              String(track.pid) === filter)) :
                           [];
    // Among many CPUs, the finding's own could be out of sight.
    const cpu = this.cpus.filter(({id}) => this.cpus.length > 4 && id === finding?.cpu);
    const hint = scheduled || !this.cpus.length ? "" : ": record with -e default to see who runs";

    return [
      [filter && `${count(found.length)} found${more}`, found],
      ["In this finding", [...cast, ...cpu]],
      [`Machine${hint}`, MACHINE.flatMap(kind => this.ofKind(kind))],
      ["Tasks with spans", tasks.filter(({depths}) => SPANS.some(kind => depths[kind]))],
      [
        `Counters${seriesLeftOut ? `; ${count(seriesLeftOut)} more have no row` : ""}`,
        this.ofKind("counter")
      ],
      [
        "Tasks that were active meanwhile",
        filter ? [] : (finding?.active || []).map(key => this.byKey.get(key))
      ],
      [`${finding ? "Other tasks" : "Tasks"}, the busiest first${more}`, tasks],
    ];
  }

  /**
   * All that are to be shown, each with its `y`.
   * @param {Finding} finding
   * @param {string} filter
   * @returns {Row[]}
   */
  list(finding, filter) {
    const cast = finding ? this.cast(finding) : new Map(), shown = new Set();
    /** @type {Row[]} */
    const rows = [];
    let y = 0;

    this.groups(finding, [...cast.keys()], filter).forEach(([heading, tracks], place) => {
      const fresh = tracks.filter(track => !shown.has(track));

      if (fresh.length || (heading && !place))
        rows.push({heading, height: HEADING_HEIGHT, layers: []});
      for (const track of fresh) {
        const [first, ...rest] = rowsOf(track);
        const sought = !place && track.names?.find(name => name.toLowerCase().includes(filter));

        rows.push({...first, name: visible(sought || ""), ...cast.get(track)}, ...rest);
        shown.add(track);
      }
    });
    for (const row of rows)
      row.y = (y += row.height) - row.height;
    return rows;
  }
}
