// SPDX-License-Identifier: MIT
// What a user can do to the timeline, whether by pointer or by key. Each changes the address.
"use strict";

const MOMENT_MARGIN = 5e5;  // nanoseconds on each side of something that has no length

class Moves {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
  }

  /**
   * As the address has it.
   * @param {Stretch} stretch
   * @returns {{view: string}}
   */
  viewOf(stretch) {
    const {first, last} = this.timeline, [start, end] = this.timeline.fitting(stretch);

    return {view: start === first && end === last ? "" : spellStretch([start, end])};
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {number} [share] of its length, to leave on each side
   * @returns {{view: string}}
   */
  viewAround(start, end, share = 0.5) {
    const margin = share * (end - start) || MOMENT_MARGIN;

    return this.viewOf([start - margin, end + margin]);
  }

  /** @param {Stretch} stretch */
  show(stretch) {
    address.nudge(this.viewOf(stretch));
  }

  /**
   * @param {number} factor
   * @param {number} [around] by default the chosen slice, if that is in sight
   */
  zoom(factor, around) {
    const {start, end, length, slice} = this.timeline, middle = (slice?.start + slice?.end) / 2;

    around ??= middle > start && middle < end ? middle : start + length / 2;
    factor = Math.max(factor, SHORTEST_VIEW / length);
    this.show([around - (around - start) * factor, around + (end - around) * factor]);
  }

  /** @param {number} time */
  pan(time) {
    this.show([this.timeline.start + time, this.timeline.end + time]);
  }

  /** To the chosen slice, or else to the range. */
  fit() {
    const {slice} = this.timeline, times = slice ? [slice.start, slice.end] : address.range;

    if (times)
      address.go(this.viewAround(times[0], times[1]));
  }

  /**
   * @param {Row} row
   * @param {Slice} [slice]
   * @returns {Record<string, string>}
   */
  choiceOf(row, slice) {
    this.timeline.pointed = slice;
    return {row: row?.id || "", slice: sliceName(slice)};
  }

  /**
   * What is at this place on the canvas.
   * @param {number} x
   * @param {number} y
   * @param {number} reach the pixels by which a pointer may miss
   * @returns {{row: Row, slice: Slice}}
   */
  pick(x, y, reach) {
    const {timeline} = this, place = y + timeline.scroller.scrollTop, time = timeline.timeAt(x);
    const row =
        timeline.rows.find(each => each.track && place >= each.y && place < each.y + each.height);
    const scale = timeline.length / timeline.width;
    // A slice that is too thin to hit wins over the wide one beside it.
    /** @param {Slice} slice */
    const distance = ({start, end}) =>
        Math.max(start - time, time - end, 0) + Math.min(end - start, reach * scale) / 2;
    const near = row && x >= timeline.left ?
        timeline.sheet.slices(row.layers, time - reach * scale, time + reach * scale) :
        [];

    return {row, slice: near.reduce((a, b) => (a && distance(a) < distance(b) ? a : b), null)};
  }

  /** @param {number} step */
  stepRow(step) {
    const {timeline} = this, rows = timeline.rows.filter(row => row.track);
    const first = timeline.rowsInSight().find(row => row.track);
    const at = timeline.row ? rows.indexOf(timeline.row) + step : rows.indexOf(first);

    address.nudge(this.choiceOf(rows[clamp(at, 0, rows.length - 1)]));
  }

  /**
   * The nearest slice of a row that comes after or before another.
   * @param {Sheet} sheet
   * @param {Row} row
   * @param {{start: number, end: number}} from
   * @param {number} step
   * @returns {Slice}
   */
  neighbour(sheet, row, from, step) {
    /** @type {(a: typeof from, b: typeof from) => number} */
    const order = (a, b) => step * (a.start - b.start || a.end - b.end);

    return row.layers
        .flatMap(layer => {
          const lane = sheet.lane(layer);
          let at = lane.from(from.start) - Number(step < 0);

          while (step < 0 && lane.start[at + 1] <= from.start && at + 1 < lane.length)
            at++;
          while (at >= 0 && at < lane.length && order(sheet.slice(layer, at), from) <= 0)
            at += step;
          return at >= 0 && at < lane.length ? [sheet.slice(layer, at)] : [];
        })
        .sort(order)[0];
  }

  /**
   * The first step in a row is to the slice in the middle of the view.
   * @param {number} step
   */
  async stepSlice(step) {
    const {timeline} = this;

    if (!timeline.row)
      this.stepRow(0);
    const {row, slice, start, end, length, sheet, source} = timeline, middle = start + length / 2;
    const from = slice || {start: middle, end: middle};

    if (!row)
      return;
    let next = (!slice && sheet.slices(row.layers, middle, middle)[0]) ||
        this.neighbour(sheet, row, from, step) ||
        (!slice && this.neighbour(sheet, row, from, -step));

    // A server's sheet ends near the view, so look ever further.
    const {from: low, to: high} = timeline.asked;
    const isSure = next && (!source.served || (from.start >= low && from.end <= high));

    for (let reach = length;
         !isSure && source.served && reach < 1e3 * (timeline.last - timeline.first); reach *= 100) {
      const edge = step > 0 ? from.end : from.start;
      const far = await source.slices([row.track.key],
                                      step > 0 ? [edge, edge + reach] : [edge - reach, edge],
                                      Math.floor(reach / timeline.width));

      if ((next = this.neighbour(far, row, from, step)))
        break;
    }
    if (!next)
      return;
    const isHidden = next.start >= end || next.end <= start,
          edge = step > 0 ? next.start : next.end;

    address.nudge({
      ...this.choiceOf(row, next),
      ...isHidden ? this.viewOf([edge - length / 2, edge + length / 2]) : {},
    });
  }

  /**
   * Sets either end of the range, or both, to that of the chosen slice or else of the view.
   * @param {boolean} setsStart
   * @param {boolean} setsEnd
   */
  measure(setsStart, setsEnd) {
    const {start, end} = this.timeline.slice || this.timeline;
    const [before, after] = address.range || [start, end];
    const from = setsStart ? start : before, to = setsEnd ? end : after;

    address.go({range: spellStretch(from <= to ? [from, to] : [start, end])});
  }

  /** Lets go of one thing: the slice, the range or the finding. */
  escape() {
    const name = ["row", "range", "finding"].find(each => address.get(each));

    if (name)
      address.go({[name]: "", slice: ""});
  }

  /**
   * The slices of these tracks at that time, or up to another, each with its row.
   * @param {Track[]} tracks
   * @param {number} time
   * @param {number} [end]
   * @returns {Promise<{row: Row, slice: Slice}[]>}
   */
  async slicesAt(tracks, time, end = time) {
    const {source, width} = this.timeline;
    const sheet = await source.slices(tracks.map(({key}) => key), [time, end],
                                      Math.floor((end - time) / width));

    return tracks.flatMap(rowsOf).flatMap(
        row => sheet.slices(row.layers, time, end).map(slice => ({row, slice})));
  }

  /**
   * Shows it, with the state chosen in which its victim spent the longest.
   * @param {Finding} finding
   */
  async visit(finding) {
    const {time, duration: length} = finding, end = time + length;
    const victims = hasMoment(finding) ? this.timeline.tracks.withTid(finding.victim.tid) : [];
    /** @param {Slice} slice */
    const share = slice => Math.min(slice.end, end) - Math.max(slice.start, time);
    const [best] = (await this.slicesAt(victims, time, end))
                       .filter(({row, slice}) => !row.joined && slice.count === 1)
                       .sort((a, b) => share(b.slice) - share(a.slice));

    address.go({
      finding: finding.id,
      find: "",
      ...this.choiceOf(best?.row, best?.slice),
      ...hasMoment(finding) ? this.viewAround(time, end) : {view: ""},
    });
    this.focus();
  }

  /** @param {number} step */
  stepFinding(step) {
    const {findings, finding} = this.timeline;
    const next = findings[clamp(findings.indexOf(finding) + step, 0, findings.length - 1)];

    if (next)
      this.visit(next);
  }

  /**
   * Chooses what a row of a table is about: a slice that begins or ends then, or else the event.
   * @param {number} time
   * @param {number} tid if the row has one
   * @param {number[]} lengths that it has
   */
  async visitMoment(time, tid, lengths) {
    const {tracks, source} = this.timeline;
    const machine =
        await this.slicesAt(tracks.data.tracks.filter(({kind}) => kind !== "task"), time);
    const tids = [tid, ...(await source.events(time) || []).map(event => event.tid)];
    const running = machine.filter(({slice}) => slice.layer.kind === "tasks")
                        .map(({slice}) => tracks.byKey.get(slice.label.link));
    const tasks =
        new Set([...tids.flatMap(each => tracks.withTid(each)), ...running.filter(Boolean)]);
    /** @param {Slice} slice */
    const worth = ({start, end, count: merged, layer: {kind, track}}) => {
      const touches = start === time || end === time;

      return 16 * Number(touches && merged === 1) +
          8 * Number(touches && end > start && lengths.includes(end - start)) +
          4 * Number(track.kind === "task" && track.id === tid) + 2 * Number(start === time) +
          Number(end === start) + Number(kind === "marks");
    };
    const [best] = [...machine, ...await this.slicesAt([...tasks], time)].sort(
        (a, b) => worth(b.slice) - worth(a.slice));

    address.go({
      finding: "",
      find: "",
      ...this.choiceOf(best?.row, best?.slice),
      ...best ? this.viewAround(best.slice.start, best.slice.end) : this.viewAround(time, time),
    });
    this.focus();
  }

  /**
   * Goes to what the chosen slice names: its waker, its CPU or its task.
   */
  async followLink() {
    const {slice, tracks, start, end, length} = this.timeline;
    const track = slice?.count === 1 && tracks.byKey.get(slice.label?.link);

    if (!track)
      return;
    const {kind} = slice.layer, endsThere = kind === "asleep" || kind === "blocked";
    const time = endsThere ? slice.end : slice.start;
    const wanted = track.kind === "task" ? ["running"] :
        kind === "running"               ? ["tasks"] :
                                           ["irqs", "softirqs"];
    const found =
        (await this.slicesAt([track], time)).filter(each => wanted.includes(each.slice.layer.kind));
    const {row = rowsOf(track)[0], slice: there} = found.at(-1) || {};

    address.go({
      find: "",
      ...this.choiceOf(row, there),
      ...time < start || time > end ? this.viewOf([time - length / 2, time + length / 2]) : {},
    });
    this.focus();
  }

  focus() {
    const {scroller, row} = this.timeline;

    if (row)
      this.timeline.reveal(row);
    $("#timeline").scrollIntoView({block: "nearest"});
    scroller.focus({preventScroll: true});
  }
}
