// SPDX-License-Identifier: MIT
// The timeline: which stretch of time it shows, and what is chosen in it.
"use strict";

const SHORTEST_VIEW = 100;  // nanoseconds
const REACH = 4;            // pixels by which a pointer may miss a slice

/**
 * A change since a baseline is about the whole trace.
 * @param {Finding} finding
 * @returns {boolean}
 */
const hasMoment = finding => finding.cause !== "change";

class Timeline {
  /** @param {Report} report */
  constructor(report) {
    this.findings = report.findings;
    this.source = new Rows(report.timeline);
    this.first = report.timeline.start;
    this.last = Math.max(report.timeline.end, this.first + SHORTEST_VIEW);
    this.overview = new Overview(this);
    this.scroller = $("#lanes");
    this.canvas = canvasAt("#lanes canvas");
    this.redraw = oncePerFrame(() => this.draw());
    /** @type {Finding} */
    this.finding = null;
    /** @type {Stretch} The finding's times, or a table's moment. */
    this.band = null;
    /** @type {Stretch} The times that are being measured. */
    this.dragged = null;
    this.filter = "";
    this.arrange();
    this.show(this.first, this.last);
  }

  arrange() {
    this.rows = this.source.list(this.finding, this.filter);
    this.scroller.scrollTop = 0;
    this.choose(null);
  }

  /** @returns {number} */
  get left() {
    return this.canvas.clientWidth < 600 ? 104 : 164;
  }

  /** @returns {number} */
  get width() {
    return Math.max(1, this.canvas.clientWidth - this.left);
  }

  /** @returns {number} */
  get length() {
    return this.end - this.start;
  }

  /**
   * @param {number} x
   * @param {number} [start]
   * @param {number} [end]
   * @returns {number}
   */
  timeAt(x, start = this.start, end = this.end) {
    return start + (x - this.left) / this.width * (end - start);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  show(start, end) {
    const length = clamp(end - start, SHORTEST_VIEW, this.last - this.first);

    this.start = clamp((start + end - length) / 2, this.first, this.last - length);
    this.end = this.start + length;
    const digits = clamp(12 - Math.floor(Math.log10(length)), 3, 9);

    $("#range").textContent =
        `${duration(length)}, from ${moment(this.start, digits)} to ${moment(this.end, digits)}`;
    this.redraw();
  }

  showAll() {
    this.show(this.first, this.last);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  fit(start, end) {
    const margin = (end - start) / 2 || 5e5;

    this.show(start - margin, end + margin);
  }

  /**
   * @param {number} factor
   * @param {number} [around]
   */
  zoom(factor, around = this.start + this.length / 2) {
    factor = Math.max(factor, SHORTEST_VIEW / this.length);
    this.show(around - (around - this.start) * factor, around + (this.end - around) * factor);
  }

  /** @param {number} time */
  pan(time) {
    this.show(this.start + time, this.end + time);
  }

  /**
   * With null, it lets go of the finding and stays where it is.
   * @param {Finding} finding
   */
  visit(finding) {
    this.finding = finding;
    this.band =
        finding && hasMoment(finding) ? [finding.time, finding.time + finding.duration] : null;
    this.arrange();
    if (finding)
      this.fit(finding.time, finding.time + finding.duration);
  }

  /** @param {number} time */
  visitMoment(time) {
    this.visit(null);
    this.band = [time, time];
    this.show(time - 1e7, time + 1e7);
  }

  /**
   * @param {Choice} choice
   */
  choose(choice) {
    this.choice = choice;
    $("#detail").replaceChildren(...choice ? statement(this.describe(choice)) : []);
    this.redraw();
  }

  /**
   * @param {Choice} choice
   * @returns {Statement}
   */
  describe({row, layer, index}) {
    const owner = row.owner || row.name;

    if (!layer)
      return [
        row.joined && row.name ? `${owner}, ${row.name}` : owner,
        row.ran ? `ran for ${row.ran}` : ""
      ];
    const {lane} = layer, what = layer.describe(lane.value[index]), merged = lane.count[index];
    const length = lane.end[index] - lane.start[index];
    const when = `${length ? `${duration(length)} from` : "at"} ${moment(lane.start[index])}`;
    const sum = {
      slices: `${count(merged)} slices, ${percent(lane.mean[index])} of the time; the longest`,
      curve:
          `${count(merged)} steps, ${frequency(1000 * lane.mean[index])} on average; the longest`,
      points: `${count(merged)} together; the first`,
      limit: `${count(merged)} limits; the longest`,
      gap: `${count(merged)} stretches; the longest`,
    }[layer.shape];

    return [merged > 1 ? `${sum}: ${what}` : what, `${when} · ${owner}`];
  }

  /**
   * What is at this place on the canvas, or null.
   * @param {number} x
   * @param {number} y
   * @returns {Choice}
   */
  pick(x, y) {
    y += this.scroller.scrollTop;
    const row = this.rows.find(each => y < each.y + each.height && y >= each.y && !each.heading);
    const time = this.timeAt(x);
    /** @type {Choice} */
    let found = row ? {row} : null;
    let nearest = REACH * this.length / this.width;

    for (const layer of row && x >= this.left ? [...this.source.stops, ...row.layers] : []) {
      const {lane} = layer, after = lane.from(time);

      for (const index of [after - 1, after].filter(at => at >= 0 && at < lane.length)) {
        const distance = Math.max(lane.start[index] - time, time - lane.end[index], 0);

        if (distance <= nearest) {
          nearest = distance;
          found = {row, layer, index};
        }
      }
    }
    return found;
  }

  /**
   * The chosen slice's start and end, or null.
   * @returns {Stretch}
   */
  get chosenTimes() {
    const {layer, index} = this.choice || {};

    return layer ? [layer.lane.start[index], layer.lane.end[index]] : null;
  }

  /** @param {number} step */
  stepRow(step) {
    const rows = this.rows.filter(row => !row.heading), {scroller} = this;
    const row =
        rows[clamp(this.choice ? rows.indexOf(this.choice.row) + step : 0, 0, rows.length - 1)];

    if (!row)
      return;
    scroller.scrollTop =
        clamp(scroller.scrollTop, row.y + row.height - scroller.clientHeight, row.y - 22);
    this.choose({row});
  }

  /**
   * The first step in a row is to a slice in sight.
   * @param {number} step
   */
  stepSlice(step) {
    if (!this.choice)
      this.stepRow(0);
    if (!this.choice)
      return;
    const {row, layer, index} = this.choice;

    row.slices = row.slices ||
        row.layers
            .flatMap(each => Array.from({length: each.lane.open().length},
                                        (_, at) => ({row, layer: each, index: at})))
            .sort((a, b) => a.layer.lane.start[a.index] - b.layer.lane.start[b.index]);
    /**
     * @param {Choice} slice
     * @returns {boolean}
     */
    const inSight = ({layer: {lane}, index: at}) =>
        (step > 0 ? lane.end[at] > this.start : lane.start[at] < this.end);
    const place = row.slices.findIndex(slice => slice.layer === layer && slice.index === index);
    const next =
        place < 0 ? row.slices[step > 0 ? "find" : "findLast"](inSight) : row.slices[place + step];

    if (!next)
      return;
    this.choose(next);
    const [start, end] = this.chosenTimes;

    if (start >= this.end || end <= this.start)
      this.pan(start - this.start - this.length / 2);
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} [start]
   * @param {number} [end]
   * @returns {Painter}
   */
  painter(canvas, start = this.start, end = this.end) {
    const {row, layer, index} = this.choice || {};

    return new Painter(surface(canvas), {
      start,
      end,
      left: this.left,
      width: this.width,
      fastest: this.source.fastest(),
      focus: layer?.tid ? layer.tid(layer.lane.value[index]) : row?.tid,
    });
  }

  /** @param {(band: Stretch, colour: string) => void} draw */
  bands(draw) {
    if (this.band)
      draw(this.band, theme.get("alarm"));
    if (this.dragged)
      draw(this.dragged, theme.get("accent"));
  }

  drawRows() {
    const last = this.rows[this.rows.length - 1], height = this.scroller.clientHeight;
    const below = last ? Math.max(0, last.y + last.height - height) : 0;

    $("#lanes div").style.height = `${below}px`;
    const paint = this.painter(this.canvas), top = this.scroller.scrollTop;
    const rows = this.rows.filter(row => row.y + row.height > top && row.y < top + height);
    const chosen = this.choice && this.choice.row, times = this.chosenTimes;

    paint.within(() =>
                     paint.ticks().forEach(([x]) => paint.box(theme.get("grid"), x, 0, 1, height)));
    for (const row of rows)
      paint.name(row, row.y - top, row === chosen);
    paint.within(() => {
      for (const row of rows)
        paint.row(row, row.y - top);
      for (const layer of this.source.stops)
        paint.gap(layer, 0, height);
      this.bands((band, colour) => paint.band(band, colour, height));
      if (!times)
        return;
      paint.context.strokeStyle = theme.get("text");
      paint.context.lineWidth = 1.5;
      paint.context.strokeRect(paint.x(times[0]) - 1, chosen.y - top + 0.5,
                               paint.x(times[1]) - paint.x(times[0]) + 2, chosen.height - 1);
    });
    $("#merged").hidden = !paint.coarse;
    $("#merged code").textContent = `--since ${moment(this.start)} --until ${moment(this.end)}`;
  }

  drawAxis() {
    const paint = this.painter(canvasAt("#axis"));

    paint.write(theme.get("quiet"), "Seconds since boot", 14, 13, this.left - 18);
    paint.within(() => {
      for (const [x, text] of paint.ticks()) {
        paint.box(theme.get("line"), x, 6, 1, 18);
        paint.write(theme.get("quiet"), text, x + 5, 13, 110);
      }
      this.bands((band, colour) => paint.measure(band, colour, 12));
    });
  }

  /** @returns {string} */
  get size() {
    return `${this.canvas.clientWidth} ${this.canvas.clientHeight}`;
  }

  /** Drawing can be slow, and an observer also tells of the size that was just drawn. */
  resize() {
    if (this.size !== this.drawnSize)
      this.redraw();
  }

  draw() {
    this.drawnSize = this.size;
    this.drawRows();
    this.drawAxis();
    this.overview.draw();
  }
}
