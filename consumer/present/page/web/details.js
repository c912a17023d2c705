// SPDX-License-Identifier: MIT
// Below the timeline: the range, and the chosen slice with its events and stacks.
"use strict";

/**
 * @param {Slice} slice
 * @returns {[string, string][]}
 */
function factsOf({start, end, error, open, count: merged, busy}) {
  /** @type {[string, string][]} */
  const ends = [
    ["Start", `${moment(start)}${open & OPEN_START ? " or earlier" : ""}`],
    ["End", `${moment(end)}${open & OPEN_END ? " or later" : ""}`],
  ];

  if (merged > 1)
    return busy ? [...ends, ["Together", `${count(busy)} ns of that stretch`]] : ends;
  if (start === end)
    return [["At", `${moment(start)}${exactly(0, error).slice("0 ns".length)}`]];
  return [
    ...ends, ["Length", open ? `at least ${count(end - start)} ns` : exactly(end - start, error)]
  ];
}

/**
 * For a tip.
 * @param {Row} row
 * @param {Slice} slice
 * @returns {Statement}
 */
function summaryOf(row, slice) {
  const {track} = row;

  if (!slice)
    return [titleOf(track), track.kind === "task" ? `ran for ${duration(track.ran)}` : ""];
  const length = slice.end - slice.start;
  const how = slice.count > 1 ? "within " : slice.open ? "at least " : "";

  return [
    headline(slice),
    `${length ? `${how}${count(length)} ns from` : "at"} ${moment(slice.start)} · ${
        titleOf(track, slice.start)}`
  ];
}

/**
 * @param {string} title
 * @param {string[]} lines
 * @returns {HTMLElement[]}
 */
const listing = (title, lines) =>
    (lines.length ? [element("h4", {}, title), element("pre", {}, lines.map(visible).join("\n"))] :
                    []);

class Details {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.shown = "";
    /** @type {Latest<HTMLElement[]>} */
    this.evidence = new Latest(() => this.update());
    /** @type {Latest<number>} */
    this.rangeError = new Latest(() => this.update());
  }

  /**
   * Where no event gives the bound of a time, the largest of the trace holds.
   * @param {Stretch} range
   * @returns {Promise<number>}
   */
  async errorOf(range) {
    const {source, data} = this.timeline;
    const ends = await Promise.all(range.map(time => source.events(time)));

    return ends.reduce((sum, events) => sum +
                           (events?.length ? Math.max(...events.map(event => event.error)) :
                                             data.error ?? Infinity),
                       0);
  }

  showRange() {
    const {range} = address;

    $("#measure").hidden = !range;
    if (!range)
      return;
    const length = range[1] - range[0], name = `${range} ${this.timeline.data.error}`;
    const isKnown = this.rangeError.want(name, () => this.errorOf(range));

    $("#measure span").textContent = `${moment(range[0])} to ${moment(range[1])}: ` +
        (isKnown ? exactly(length, this.rangeError.answer) : `${count(length)} ns`);
  }

  /**
   * The stacks of a wait, which may have been recorded long after it began.
   * @param {Slice} slice
   * @returns {Promise<HTMLElement[]>}
   */
  async stacksOf({layer: {track, kind}, start, end}) {
    if (!WAITS.includes(kind) || !track.depths.stacks)
      return [];
    const sheet = await this.timeline.source.slices([track.key], [start, end], 0);
    const found = sheet.slices(layersOf(track, ["stacks"]), start, end)
                      .find(each => each.count === 1 && each.start <= start && each.end >= end);
    const [own = "", waker = ""] = found?.label.raw.split(/(?:^|\n)\n/) || [];

    return [
      ...listing("Where it waited", own.split("\n").filter(Boolean)),
      ...listing("Where its waker was", waker.split("\n").filter(Boolean)),
    ];
  }

  /**
   * @param {Slice} slice
   * @returns {Promise<HTMLElement[]>}
   */
  async evidenceOf(slice) {
    const {source} = this.timeline, {start, end, open, layer: {track}} = slice;

    if (slice.count > 1)
      return [element("p", {},
                      source.served ? "Zoom in, or press Enter, to see each of them." :
                                      "This file holds them only merged. rubato view has each.")];
    /** @type {[string, number][]} */
    const ends = [];

    if (!(open & OPEN_START))
      ends.push([start === end ? "Event" : "Began with", start]);
    if (!(open & OPEN_END) && end > start)
      ends.push(["Ended with", end]);
    const [stacks, ...found] =
        await Promise.all([this.stacksOf(slice), ...ends.map(([, time]) => source.events(time))]);
    /** @param {TraceEvent} event */
    const belongs = event => track.kind !== "cpu" || event.cpu === track.id;
    const events =
        ends.flatMap(([title], at) => listing(title,
                                              (/** @type {TraceEvent[]} */ (found[at]) || [])
                                                  .filter(belongs)
                                                  .flatMap(({lines}) => lines)));
    const missing = found.includes(null) ?
        [element("p", {}, "This file lacks events here. They are in ",
                 element("code", {}, "rubato view"), ", and in ",
                 element("code", {}, `rubato print ${windowOptions([start, end])}`))] :
        [];

    return [...events, ...missing, ...stacks];
  }

  /** @param {Slice} slice */
  showSlice(slice) {
    const linked = slice.count === 1 && this.timeline.tracks.byKey.get(slice.label?.link);

    $("#detail-title").replaceChildren(...statement([
      headline(slice), titleOf(slice.layer.track, slice.start)
    ]));
    $("#detail-title").title = headline(slice);
    $("#facts").replaceChildren(...factsOf(slice).flatMap(
        ([name, fact]) => [element("dt", {}, name), element("dd", {}, fact)]));
    $("#slice-link").hidden = !linked;
    $("#slice-link").textContent = linked ? `Go to ${titleOf(linked, slice.end)}` : "";
  }

  update() {
    const {row, slice} = this.timeline, name = slice ? `${row.id} ${sliceName(slice)}` : "";
    const isKnown = slice && this.evidence.want(name, () => this.evidenceOf(slice));
    const shown = `${row?.id} ${name} ${isKnown}`;

    this.showRange();
    if (shown === this.shown)
      return;
    this.shown = shown;
    // It stays open from row to row, so that the lanes keep their height.
    $("#detail").classList.toggle("open", Boolean(row));
    $("#slice").hidden = $("#slice-buttons").hidden = !slice;
    $("#evidence").replaceChildren(...isKnown ? this.evidence.answer : []);
    if (slice)
      this.showSlice(slice);
    else
      $("#detail-title").replaceChildren(...row ? statement(summaryOf(row, null)) : []);
  }
}
