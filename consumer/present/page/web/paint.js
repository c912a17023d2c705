// SPDX-License-Identifier: MIT
// Draws the timeline's rows. Each shape of layer has the method of its name, here or in curves.js.
"use strict";

const NARROWEST = 1.5;  // pixels; narrower slices are summed up, column by column
const RUN_BREAK = 6;    // pixels that others may take from a run of one task
const COUNT_ROOM = 90;

class Painter extends CurveBrush {
  /**
   * @param {Style} style
   * @param {Label} label
   * @returns {number}
   */
  alpha(style, label) {
    const {focus} = this.view;

    return style.dims && focus.length && !focus.includes(label.link) ? 0.45 : 1;
  }

  /**
   * A column is as high as it is full, and has the colour of its largest slice.
   * @param {Stroke} stroke
   */
  slices(stroke) {
    const {lane, style, y, height} = stroke, {context} = this, {width} = this.view;
    const cover = new Float32Array(width), largest = new Float32Array(width).fill(-1);
    const values = new Uint32Array(width);
    let value = 0;
    /**
     * @param {number} column
     * @param {number} amount
     */
    const add = (column, amount) => {
      cover[column] += amount;
      if (amount > largest[column]) {
        largest[column] = amount;
        values[column] = value;
      }
    };

    this.each(lane, (i, x0, x1) => {
      if (lane.count[i] > 1 || x1 - x0 < NARROWEST) {
        value = lane.value[i];
        this.coarse ||= x1 - x0 > 4;
        this.spread(x0, x1, lane.share(i), add);
        stroke.counts[clamp(Math.floor((x0 + x1) / 2), 0, width - 1)] += lane.count[i];
        return;
      }
      const label = lane.label(i), left = Math.max(x0, 0);

      context.globalAlpha = this.alpha(style, label);
      this.box(colourOf(style, label), x0, y, x1 - x0 - (x1 - x0 > 4 ? 1 : 0.4), height);
      context.globalAlpha = Math.min(1, context.globalAlpha + 0.3);
      if (x1 - left < TEXT_ROOM)
        return;
      const room = x1 - left - 8, text = textOf(style, label);

      this.write(theme.get(style.ink || "on-slice"),
                 style.brief && context.measureText(text).width > room ? style.brief(label) : text,
                 left + 4, y + height / 2 + 0.5, room);
    });
    context.globalAlpha = 1;
    this.stack(stroke, cover, largest, values);
  }

  /**
   * Puts a layer's columns on those of the layers before. Where there are several in a row, every
   * third is fainter, so that they are not taken for one slice.
   * @param {Stroke} stroke
   * @param {Float32Array} cover
   * @param {Float32Array} largest below 0 where there is no column
   * @param {Uint32Array} values
   */
  stack({lane, style, y, height, filled}, cover, largest, values) {
    const {columns} = this.view, least = style === STYLES.asleep ? 0 : 2;
    let inked = -1, ink = 0, alpha = 1;

    for (let x = 0; x < cover.length; x++) {
      if (largest[x] < 0)
        continue;
      if (values[x] !== inked && (inked < 0 || typeof style.colour !== "string")) {
        const label = lane.labels.get(inked = values[x]);

        ink = columns.ink(colourOf(style, label));
        alpha = this.alpha(style, label);
      }
      const high = Math.max(Math.min(Math.round(cover[x] * height), height - filled[x]), least);
      const isStripe = x % 3 === 0 && filled[x - 1] && filled[x - 2];

      filled[x] = Math.min(filled[x] + high, height);
      columns.set(x, y + height - filled[x], high, ink, isStripe ? alpha / 2 : alpha);
    }
  }

  /**
   * Says how many slices each wide stretch of columns stands for.
   * @param {Stroke} stroke
   */
  countColumns({style, y, height, filled, counts}) {
    for (let x0 = 0, x1 = 0; x0 < filled.length; x0 = ++x1) {
      let sum = 0;

      while (x1 < filled.length && filled[x1])
        sum += counts[x1++];
      if (sum > 1 && x1 - x0 > COUNT_ROOM)
        this.write(theme.get("text"), `${counted(sum, style.noun)}, merged`, x0 + 4,
                   y + height / 2 + 0.5, x1 - x0 - 8);
    }
  }

  /**
   * Names a task that has most of a CPU for a while, though in slices too short for a name.
   * @param {Stroke} stroke
   */
  nameRuns({lane, y, height}) {
    let run = {x0: 0, x1: -RUN_BREAK, cover: 0, name: "", named: false};
    const finish = () => {
      if (!run.named && run.x1 - run.x0 > 2 * TEXT_ROOM && run.cover > 0.6 * (run.x1 - run.x0))
        this.write(theme.get("on-slice"), `mostly ${run.name}`, run.x0 + 4, y + height / 2 + 0.5,
                   run.x1 - run.x0 - 8);
    };

    this.each(lane, (i, x0, x1) => {
      const {name} = lane.label(i), same = run.cover && run.name === name;

      if (same ? x0 - run.x1 > RUN_BREAK : x1 - run.x1 >= RUN_BREAK) {
        finish();
        run = {x0, x1, cover: 0, name, named: false};
      } else if (!same) {
        return;
      }
      run.x1 = x1;
      // Of merged runs, only the longest is known to be that task's.
      run.cover += (x1 - x0) * lane.share(i) / Math.max(1, lane.count[i] / 4);
      run.named ||= lane.count[i] === 1 && x1 - x0 > TEXT_ROOM;
    });
    finish();
  }

  /**
   * A column grows with the number of its points.
   * @param {Stroke} stroke
   */
  points({lane, style, y, height}) {
    const counts = new Float32Array(this.view.width);
    let rate = 0;
    /**
     * @param {number} column
     * @param {number} amount
     */
    const add = (column, amount) => {
      counts[column] += amount * rate;
    };

    this.each(lane, (i, x0, x1) => {
      const room = (i + 1 < lane.length ? this.x(lane.start[i + 1]) : this.view.width) - x1 - 12;
      const width = Math.max((lane.end[i] - lane.start[i]) * this.scale, 0.01);

      rate = lane.count[i] / width;
      this.coarse ||= x1 - x0 > 4;
      this.spread(x0, Math.max(x1, x0 + 0.01), 1, add);
      if (room <= TEXT_ROOM)
        return;
      this.box(colourOf(style), x1 - 1, y + 1, 2, height - 1);
      this.write(theme.get("text"),
                 lane.count[i] > 1 ? counted(lane.count[i], style.noun) : lane.label(i).text,
                 x1 + 5, y + height / 2 + 0.5, room);
    });
    const ink = this.view.columns.ink(colourOf(style));
    const most = Math.log1p(counts.reduce((a, b) => Math.max(a, b), 1));

    counts.forEach((number, column) => {
      const high = Math.round((height - 1) * (0.3 + 0.7 * Math.log1p(number) / most));

      if (number)
        this.view.columns.set(column, y + height - high, high, ink, 1);
    });
  }

  /**
   * @param {Pick<Stroke, "lane" | "style" | "y" | "height">} stroke
   * @param {boolean} [named]
   */
  gap({lane, style, y, height}, named = true) {
    const colour = colourOf(style);

    this.each(lane, (i, x0, x1) => {
      const text = textOf(style, lane.label(i)), width = this.context.measureText(text).width + 8;
      const hatching = this.pattern(colour, 7, "M-1 8L8 -1M-1 1L1 -1M6 8L8 6");

      this.box(x1 - x0 < 4 ? colour : hatching, x0, y, Math.max(x1 - x0, 1), height);
      if (!named || lane.count[i] > 1 || width + 8 > x1 - x0)
        return;
      this.box(theme.get("panel"), (x0 + x1 - width) / 2, y + 3, width, 14);
      this.write(colour, text, (x0 + x1 - width) / 2 + 4, y + 10.5, width);
    });
  }

  /**
   * @param {Row} row
   * @param {Sheet} sheet
   * @param {number} y
   * @returns {Stroke[]}
   */
  row(row, sheet, y) {
    const top = row.joined ? 0 : 2, {width} = this.view;
    const shared = {
      y: y + top,
      height: row.height - top - 1,
      filled: new Float32Array(width),
      counts: new Float64Array(width),
    };
    /** @type {Stroke[]} */
    const strokes = row.layers.map(
        layer =>
            ({...shared, track: layer.track, lane: sheet.lane(layer), style: STYLES[layer.kind]}));

    for (const stroke of strokes)
      this[stroke.style.shape](stroke);
    return strokes;
  }

  /**
   * @param {Row[]} rows
   * @param {Sheet} sheet
   * @param {number} top of the part that is in sight
   * @param {number} height
   */
  rows(rows, sheet, top, height) {
    this.view.columns.clear(this.view.width, Math.max(height, 1));
    const drawn = rows.map(row => this.row(row, sheet, row.y - top));

    this.view.columns.draw(this.context);
    for (const [first, second] of drawn) {
      if (first?.style.dims)
        this.nameRuns(first);
      else if (first?.style.shape === "slices" && !second)
        this.countColumns(first);
    }
  }

  /**
   * @param {Row} row
   * @param {number} y
   * @param {boolean} chosen
   */
  name(row, y, chosen) {
    const {context} = this, middle = y + Math.min(row.height, 24) / 2 + 0.5;
    const now = (this.view.start + this.view.end) / 2;
    const text = row.heading || row.name || (row.joined ? "" : nameOf(row.track, now));
    let right = this.view.left - 8;

    if (row.heading || chosen)
      this.box(theme.get(chosen ? "grid" : "shade"), 0, y, row.heading ? 1e4 : this.view.left,
               row.height);
    if (!row.joined)
      this.box(theme.get(row.heading ? "line" : "grid"), 0, y, 1e4, 1);
    for (const [note, colour] of [[row.note, "quiet"],
                                  [this.view.left > 150 && row.role, "alarm"]]) {
      if (!note)
        continue;
      right -= context.measureText(note).width;
      this.write(theme.get(colour), note, right, middle, 199);
      right -= 6;
    }
    context.font = row.joined ? theme.font(11) : theme.font(row.heading ? 11 : 12, "600");
    this.write(theme.get(row.joined || row.heading ? "quiet" : "text"), text, row.joined ? 24 : 14,
               middle, row.heading ? 1e4 : right - 14);
    context.font = theme.font(11);
  }
}
