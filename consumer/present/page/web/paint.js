// SPDX-License-Identifier: MIT
// Draws the timeline's rows. Each shape of layer has the method of its name.
"use strict";

const NARROWEST = 1.5;  // pixels; narrower slices are summed up, column by column
const RUN_BREAK = 6;    // pixels that others may take from a run of one task

class Painter extends Brush {
  /**
   * @param {Layer} layer
   * @param {number} value
   * @returns {number}
   */
  alpha(layer, value) {
    const {focus} = this.view;

    return layer.tid && focus && focus !== layer.tid(value) ? 0.4 : 1;
  }

  /**
   * A column is as high as it is full, and has the colour of its largest slice.
   * @param {Layer} layer
   * @param {number} y
   * @param {number} height
   * @param {Float32Array} filled
   */
  slices(layer, y, height, filled) {
    const {lane} = layer, context = this.context;
    const cover = new Float32Array(this.view.width),
          largest = new Float32Array(this.view.width).fill(-1);
    const values = new Uint32Array(this.view.width);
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
      value = lane.value[i];
      if (lane.count[i] > 1 || x1 - x0 < NARROWEST) {
        this.coarse = this.coarse || x1 - x0 > 4;
        this.spread(x0, x1, lane.mean[i], add);
        return;
      }
      context.globalAlpha = this.alpha(layer, value);
      this.box(layer.colour(value), x0, y, x1 - x0 - (x1 - x0 > 6 ? 1 : 0), height);
      context.globalAlpha = Math.min(1, context.globalAlpha + 0.3);
      if (x1 - x0 > TEXT_ROOM)
        this.write(theme.get(layer.ink || "on-slice"), layer.text(value), Math.max(x0, 0) + 4,
                   y + height / 2 + 0.5, x1 - Math.max(x0, 0) - 8);
    });
    const highs =
        cover.map((share, column) =>
                      (largest[column] < 0 ? 0 : clamp(Math.round(share * height), 2, height)));

    highs.forEach((high, column) => {
      filled[column] = Math.min(filled[column] + high, height);
    });
    this.columns(layer, y + height, {highs, values, filled});
    context.globalAlpha = 1;
    if (layer.tid)
      this.nameRuns(layer, y + height / 2 + 0.5);
  }

  /**
   * Draws each run of like columns at once.
   * @param {Layer} layer
   * @param {number} bottom
   * @param {{highs: Float32Array, values: Uint32Array, filled: Float32Array}} columns
   */
  columns(layer, bottom, {highs, values, filled}) {
    for (let x0 = 0, x1 = 1, inked = -1; x0 < highs.length; x0 = x1++) {
      while (highs[x1] === highs[x0] && values[x1] === values[x0] && filled[x1] === filled[x0])
        x1++;
      if (!highs[x0])
        continue;
      if (values[x0] !== inked) {
        inked = values[x0];
        this.context.globalAlpha = this.alpha(layer, inked);
        this.context.fillStyle = layer.colour(inked);
      }
      this.context.fillRect(x0, bottom - filled[x0], x1 - x0, highs[x0]);
    }
  }

  /**
   * Names a task that has most of a CPU for a while, though in slices too short for a name.
   * @param {Layer} layer
   * @param {number} y
   */
  nameRuns(layer, y) {
    const {lane} = layer;
    let run = {x0: 0, x1: -RUN_BREAK, cover: 0, value: 0, named: false};
    const finish = () => {
      if (!run.named && run.x1 - run.x0 > 2 * TEXT_ROOM && run.cover > 0.6 * (run.x1 - run.x0))
        this.write(theme.get("on-slice"), layer.text(run.value), run.x0 + 4, y,
                   run.x1 - run.x0 - 8);
    };

    this.each(lane, (i, x0, x1) => {
      const same = run.cover && layer.text(run.value) === layer.text(lane.value[i]);

      if (same ? x0 - run.x1 > RUN_BREAK : x1 - run.x1 >= RUN_BREAK) {
        finish();
        run = {x0, x1, cover: 0, value: lane.value[i], named: false};
      } else if (!same) {
        return;
      }
      run.x1 = x1;
      run.cover += (x1 - x0) * lane.mean[i];
      run.named = run.named || lane.count[i] === 1 && x1 - x0 > TEXT_ROOM;
    });
    finish();
  }

  /**
   * @param {Layer} layer
   * @param {number} y
   * @param {number} height
   */
  points(layer, y, height) {
    const {lane} = layer;
    let drawn = -9;

    this.each(lane, (i, x0, x1) => {
      const room = (i + 1 < lane.length ? this.x(lane.start[i + 1]) : this.view.width) - x1 - 12;

      this.coarse = this.coarse || x1 - x0 > 4;
      if (x1 - drawn >= 1)
        this.box(layer.colour(), x0 - 1, y + 1, x1 - x0 + 2, height - 2);
      drawn = x1 - drawn >= 1 ? x1 : drawn;
      if (room > TEXT_ROOM)
        this.write(theme.get("text"), layer.text(lane.value[i]), x1 + 5, y + height / 2, room);
    });
  }

  /**
   * The mean frequency in each column, or 0.
   * @param {Lane} lane
   * @returns {Float64Array}
   */
  levels(lane) {
    const sum = new Float64Array(this.view.width), cover = new Float64Array(this.view.width);
    let khz = 0;
    /**
     * @param {number} column
     * @param {number} amount
     */
    const add = (column, amount) => {
      sum[column] += amount * khz;
      cover[column] += amount;
    };

    this.each(lane, (i, x0, x1) => {
      khz = lane.count[i] > 1 ? 1000 * lane.mean[i] : lane.value[i];
      this.spread(x0, x1, 1, add);
    });
    return sum.map((total, column) => total && total / cover[column]);
  }

  /**
   * Draws a line through the levels, and returns where it has a frequency.
   * @param {Float64Array} levels
   * @param {string} colour
   * @param {number} y
   * @param {number} height
   * @returns {(khz: number) => number}
   */
  trace(levels, colour, y, height) {
    const line = new Path2D();
    /**
     * @param {number} khz
     * @returns {number}
     */
    const top = khz => y + height - (height - 3) * khz / this.view.fastest;

    levels.forEach((khz, column) => {
      if (!khz)
        return;
      line[levels[column - 1] ? "lineTo" : "moveTo"](column, top(khz));
      line.lineTo(column + 1, top(khz));
    });
    this.context.strokeStyle = colour;
    this.context.stroke(line);
    return top;
  }

  /**
   * @param {Layer} layer
   * @param {number} y
   * @param {number} height
   */
  limit(layer, y, height) {
    const holding = this.levels(layer.lane).map(khz => (khz < this.view.fastest - 1 ? khz : 0));

    this.context.setLineDash([2, 3]);
    this.trace(holding, layer.colour(), y, height);
    this.context.setLineDash([]);
  }

  /**
   * @param {Layer} layer
   * @param {number} y
   * @param {number} height
   */
  curve(layer, y, height) {
    const {lane} = layer, levels = this.levels(lane);
    const top = this.trace(levels, layer.colour(), y, height);

    this.context.globalAlpha = 0.14;
    levels.forEach((khz, column) =>
                       this.box(layer.colour(), column, top(khz), 1, y + height - top(khz)));
    this.context.globalAlpha = 1;
    this.each(lane, (i, x0, x1) => {
      const low = lane.value[i] < this.view.fastest / 2;

      if (lane.count[i] === 1 && x1 - x0 > 58)
        this.write(layer.colour(), frequency(lane.value[i]), Math.max(x0, 0) + 4,
                   low ? top(lane.value[i]) - 6 : y + height - 6, 54);
    });
  }

  /**
   * @param {Layer} layer
   * @param {number} y
   * @param {number} height
   */
  gap(layer, y, height) {
    const {lane} = layer, context = this.context, tile = document.createElement("canvas");
    const pen = Object.assign(tile, {width: 7, height: 7}).getContext("2d");

    pen.strokeStyle = layer.colour();
    pen.globalAlpha = 0.5;
    pen.stroke(new Path2D("M-1 8L8 -1M-1 1L1 -1M6 8L8 6"));
    const hatching = context.createPattern(tile, "repeat");

    this.each(lane, (i, x0, x1) => {
      const text = layer.text(lane.value[i]), width = context.measureText(text).width + 8;

      this.box(x1 - x0 < 4 ? layer.colour() : hatching, x0, y, Math.max(x1 - x0, 1), height);
      if (!text || lane.count[i] > 1 || width + 8 > x1 - x0)
        return;
      this.box(theme.get("panel"), (x0 + x1 - width) / 2, y + 3, width, 14);
      this.write(layer.colour(), text, (x0 + x1 - width) / 2 + 4, y + 10.5, width);
    });
  }

  /**
   * @param {Row} row
   * @param {number} y
   */
  row(row, y) {
    const filled = new Float32Array(this.view.width), top = row.joined ? 0 : 2;

    for (const layer of row.layers)
      this[layer.shape](layer, y + top, row.height - top - 1, filled);
  }

  /**
   * @param {Row} row
   * @param {number} y
   * @param {boolean} chosen
   */
  name(row, y, chosen) {
    const context = this.context, middle = y + row.height / 2 + 0.5,
          note = row.role || row.note || "";
    const noteWidth = context.measureText(note).width;

    if (row.heading || chosen)
      this.box(theme.get(chosen ? "grid" : "shade"), 0, y, row.heading ? 1e4 : this.view.left,
               row.height);
    if (!row.joined)
      this.box(theme.get(row.heading ? "line" : "grid"), 0, y, 1e4, 1);
    this.write(theme.get(row.role ? "alarm" : "quiet"), note, this.view.left - 8 - noteWidth,
               middle, 99);
    context.font = row.joined ? theme.font(11) : theme.font(row.heading ? 11 : 12, "600");
    this.write(theme.get(row.joined || row.heading ? "quiet" : "text"), row.heading || row.name,
               row.joined ? 24 : 14, middle, row.heading ? 1e4 : this.view.left - 26 - noteWidth);
    context.font = theme.font(11);
  }
}
