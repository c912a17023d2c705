// SPDX-License-Identifier: MIT
// The timeline: it shows the stretch, finding and slice that the address names. moves.js changes those.
"use strict";

const SHORTEST_VIEW = 100;  // nanoseconds
const GRAIN = 2;            // pixels, within which the server may merge slices
const MARGIN = 0.1;         // of the view, on each side, whose slices are asked for too
const ROWS_AHEAD = 100;     // pixels, the same

/**
 * A change since a baseline is about the whole trace.
 * @param {Finding} finding
 * @returns {boolean}
 */
const hasMoment = finding => finding.cause !== "change";

/**
 * As the address has it.
 * @param {Slice} slice
 * @returns {string}
 */
const sliceName = slice =>
    (slice ? `${slice.layer.kind}@${spellStretch([slice.start, slice.end])}` : "");

class Timeline {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.scroller = $("#lanes");
    this.canvas = canvasAt("#lanes canvas");
    this.redraw = oncePerFrame(() => this.draw());
    this.overview = new Overview(this);
    this.columns = new Columns();
    this.details = new Details(this);
    /** @type {Latest<Sheet>} */
    this.sheets = new Latest(this.redraw);
    /** @type {Latest<Slice>} The one that the address names. */
    this.named = new Latest(() => this.update());
    /** @type {Slice} The one that was last pointed at, which then need not be looked up. */
    this.pointed = null;
    /** @type {Stretch} The times that are being measured. */
    this.dragged = null;
    this.start = this.end = this.edition = 0;
    this.order = "";
    this.fastest = 1;
  }

  /** @param {Outline} outline */
  load({timeline, report}) {
    const wasAtEnd = this.data && address.get("view") && this.end >= this.last;

    this.data = timeline;
    this.findings = report?.findings || [];
    this.tracks = new Rows(timeline);
    this.first = timeline.start;
    this.last = Math.max(timeline.end, this.first + SHORTEST_VIEW);
    this.fastest = Math.max(this.fastest, timeline.topKhz);
    this.edition++;
    if (wasAtEnd)
      address.amend({view: spellStretch([this.last - this.length, this.last])});
    this.update();
  }

  /** Takes up the address. */
  update() {
    const filter = showSearch("#task-filter", address.get("find"));
    const order = `${address.get("finding")} ${filter}`;
    const height = this.scroller.clientHeight, before = this.row?.id;

    [this.start, this.end] = this.fitting(readStretch(address.get("view")) || [0, Infinity]);
    const digits = clamp(12 - Math.floor(Math.log10(this.length)), 3, 9);

    $("#range").textContent = `${duration(this.length)}, from ${moment(this.start, digits)} to ` +
        moment(this.end, digits);
    if (order !== this.order || this.edition !== this.arranged)
      this.arrange(filter);
    this.row = this.rows.find(row => row.id === address.get("row"));
    this.slice = this.findSlice();
    this.details.update();
    if (order !== this.order)
      this.scroller.scrollTop = 0;
    if (this.row &&
        (order !== this.order || this.row.id !== before || height !== this.scroller.clientHeight))
      this.reveal(this.row);
    this.order = order;
    this.askForSlices();  // now, so that the server works while the old sheet is drawn
    this.redraw();
  }

  /** @param {string} filter */
  arrange(filter) {
    this.arranged = this.edition;
    this.finding = this.findings.find(({id}) => id === address.get("finding"));
    this.rows = this.tracks.list(this.finding, filter);
    this.firstRows =
        new Map(this.rows.filter(row => row.track && !row.joined).map(row => [row.track.key, row]));
    this.cast = this.finding ? [...this.tracks.cast(this.finding).keys()] : [];
  }

  /** @returns {Slice} */
  findSlice() {
    const name = address.get("slice"), {row, pointed} = this;
    const times = readStretch(name.split("@")[1] || "");

    if (!row || !times)
      return null;
    if (sliceName(pointed) === name &&
        row.layers.some(layer => layer.track.key === pointed.layer.track.key &&
                            layer.depth === pointed.layer.depth))
      return pointed;
    const [start] = times, hasPassed = this.data.reached > times[1];
    const isKnown = this.named.want(`${row.id} ${name} ${hasPassed || this.edition}`, async () => {
      const sheet = await this.source.slices([row.track.key], [start, start], 0);

      return sheet.slices(row.layers, start, start).find(slice => sliceName(slice) === name);
    });

    return isKnown ? this.named.answer : null;
  }

  /** @param {Row} row */
  reveal(row) {
    const {scroller} = this;

    this.makeRoom();
    scroller.scrollTop = clamp(scroller.scrollTop, row.y + row.height + 2 - scroller.clientHeight,
                               row.y - HEADING_HEIGHT);
  }

  makeRoom() {
    const last = this.rows.at(-1);

    $("#lanes div").style.height =
        `${last ? Math.max(0, last.y + last.height + 2 - this.scroller.clientHeight) : 0}px`;
  }

  /**
   * The nearest that can be shown.
   * @param {Stretch} stretch
   * @returns {Stretch}
   */
  fitting([start, end]) {
    const length = Math.round(clamp(end - start, SHORTEST_VIEW, this.last - this.first));
    const from = Math.round(clamp((start + end - length) / 2, this.first, this.last - length));

    return [from, from + length];
  }

  /** @returns {number} */
  get left() {
    return this.canvas.clientWidth < 600 ? 120 : 200;
  }

  /** @returns {number} */
  get width() {
    return Math.max(1, this.canvas.clientWidth - this.left);
  }

  /** @returns {number} */
  get length() {
    return this.end - this.start;
  }

  /** @returns {Sheet} The latest, which may be of the view before. */
  get sheet() {
    return this.sheets.answer || new Sheet([]);
  }

  /** @returns {Stretch} The finding's times, or null. */
  get band() {
    const {finding} = this;

    return finding && hasMoment(finding) ? [finding.time, finding.time + finding.duration] : null;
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
   * @param {number} [ahead] pixels
   * @returns {Row[]}
   */
  rowsInSight(ahead = 0) {
    const top = this.scroller.scrollTop - ahead;
    const bottom = top + this.scroller.clientHeight + 2 * ahead;

    return this.rows.filter(row => row.y + row.height > top && row.y < bottom);
  }

  /** @returns {ReturnType<typeof criticalPath>} Of the finding, as far as it is in sight. */
  path() {
    const cast = new Map(this.cast.map(track => [track.key, track])), {band, finding, sheet} = this;
    const [start, end] = band ? [Math.max(band[0], this.start), Math.min(band[1], this.end)] : [];
    const victim = start < end &&
        this.cast.find(track => track.id === finding.victim.tid &&
                           layersOf(track, [
                             "running", ...WAITS
                           ]).some(layer => sheet.lane(layer).within(start, end).length));

    return victim ? criticalPath(sheet, cast, victim, [start, end]) : [];
  }

  /** @returns {boolean} whether the sheet has all that is in sight already */
  askForSlices() {
    const {start, end, asked} = this, grain = Math.floor(GRAIN * this.length / this.width);
    /** @param {number} ahead */
    const keysFor = ahead => [...new Set([
      ...[...this.rowsInSight(ahead), ...this.tracks.stops].map(each => each.track), ...this.cast
    ].filter(Boolean).map(track => track.key))];
    const suffices = asked?.edition === this.edition && asked.from <= start && asked.to >= end &&
        asked.grain <= grain && keysFor(0).every(key => asked.keys.includes(key));

    if (!asked || (this.source.served && !suffices && !this.sheets.waiting)) {
      const margin = MARGIN * this.length;

      /** @type {{edition: number, keys: string[], from: number, to: number, grain: number}} */
      this.asked = {
        edition: this.edition,
        keys: keysFor(ROWS_AHEAD),
        from: start - margin,
        to: end + margin,
        grain,
      };
    }
    const {keys, from, to} = this.asked;

    return this.sheets.want(JSON.stringify(this.asked),
                            () => this.source.slices(keys, [from, to], grain));
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} [start]
   * @param {number} [end]
   * @returns {Painter}
   */
  painter(canvas, start = this.start, end = this.end) {
    const {row, slice, left, width, fastest, columns} = this;
    const task = row?.track.kind === "task" ? row.track.key : "";
    const chosen = slice?.layer.kind === "tasks" ? slice.label.link : task;
    const focus = chosen ? [chosen, ...this.cast.map(({key}) => key)] : [];

    return new Painter(surface(canvas), {start, end, left, width, fastest, focus, columns});
  }

  /** @param {(band: Stretch, colour: string) => void} draw */
  bands(draw) {
    if (this.band)
      draw(this.band, theme.get("alarm"));
    if (this.dragged || address.range)
      draw(this.dragged || address.range, theme.get("accent"));
  }

  /**
   * @param {Painter} paint
   * @param {Row[]} rows
   */
  drawSlices(paint, rows) {
    const {scrollTop: top, clientHeight: height} = this.scroller, {sheet, slice, row} = this;
    const causes = new Causes(this, paint), unread = paint.x(this.data.reached);

    paint.rows(rows, sheet, top, height);
    for (const layer of this.tracks.stops)
      paint.gap({lane: sheet.lane(layer), style: STYLES[layer.kind], y: 0, height});
    if (this.data.reached < this.data.end) {
      paint.box(theme.get("shade"), unread, 0, this.width + 2, height);
      paint.write(theme.get("quiet"), "Not read yet", Math.max(unread, 0) + 8, 11, 200);
    }
    this.bands((band, colour) => paint.band(band, colour, height));
    causes.drawPath();
    causes.drawArrows(rows);
    if (!slice)
      return;
    paint.context.strokeStyle = theme.get("text");
    paint.context.lineWidth = 1.5;
    paint.context.strokeRect(paint.x(slice.start) - 1, row.y - top + 0.5,
                             paint.x(slice.end) - paint.x(slice.start) + 2, row.height - 1);
  }

  drawRows() {
    const rows = this.rowsInSight(), {scrollTop: top, clientHeight: height} = this.scroller;

    for (const layer of rows.flatMap(row => row.layers).filter(({kind}) => kind === "khz"))
      this.fastest = this.sheet.lane(layer).high.reduce((a, b) => Math.max(a, b), this.fastest);
    const paint = this.painter(this.canvas);

    paint.within(() =>
                     paint.ticks().forEach(([x]) => paint.box(theme.get("grid"), x, 0, 1, height)));
    for (const row of rows)
      paint.name(row, row.y - top, row === this.row);
    paint.within(() => this.drawSlices(paint, rows));
    $("#merged").hidden = !paint.coarse || this.source.served;
    $("#merged code:last-child").textContent = windowOptions([this.start, this.end]);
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
    if (!this.data)
      return;
    this.drawnSize = this.size;
    this.makeRoom();
    const isCurrent = this.askForSlices();

    // For whoever measures the page.
    this.scroller.dataset.read = isCurrent && this.data.reached === this.data.end ? "all" : "part";
    this.drawRows();
    this.drawAxis();
    this.overview.draw();
    if (this.sheets.answer && !performance.getEntriesByName("drawn").length)
      setTimeout(() => performance.mark("drawn"));
  }
}
