// SPDX-License-Identifier: MIT
// Draws on a canvas whose width stands for a stretch of time.
"use strict";

class Brush {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Viewport} view
   */
  constructor(context, view) {
    this.view = view;
    this.context = context;
    this.scale = view.width / (view.end - view.start);
    this.coarse = false;  // a merged slice was wide enough to be seen as such
    /** @type {Map<string, CanvasPattern>} */
    this.patterns = new Map();
  }

  /**
   * @param {number} time
   * @returns {number}
   */
  x(time) {
    return clamp((time - this.view.start) * this.scale, -2, this.view.width + 2);
  }

  /**
   * @param {string | CanvasPattern} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  box(colour, x, y, width, height) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * @param {string} colour
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  write(colour, text, x, y, room) {
    this.context.fillStyle = colour;
    fitText(this.context, text, x, y, room);
  }

  /**
   * A fill that repeats a small drawing.
   * @param {string} colour
   * @param {number} size
   * @param {string} lines as a path of SVG
   * @returns {CanvasPattern}
   */
  pattern(colour, size, lines) {
    const name = `${colour} ${lines}`;

    if (!this.patterns.has(name)) {
      const tile = element("canvas", {width: size, height: size}), pen = tile.getContext("2d");

      pen.strokeStyle = colour;
      pen.globalAlpha = 0.5;
      pen.stroke(new Path2D(lines));
      this.patterns.set(name, this.context.createPattern(tile, "repeat"));
    }
    return this.patterns.get(name);
  }

  /**
   * Calls `draw` with the origin at the left of the times, and nothing else in reach.
   * @param {() => void} draw
   */
  within(draw) {
    const context = this.context;

    context.save();
    context.translate(this.view.left, 0);
    context.beginPath();
    context.rect(0, 0, this.view.width, context.canvas.height);
    context.clip();
    draw();
    context.restore();
  }

  /**
   * @param {Lane} lane
   * @param {(index: number, x0: number, x1: number) => void} visit
   */
  each(lane, visit) {
    for (let i = lane.from(this.view.start); i < lane.length && lane.start[i] <= this.view.end; i++)
      visit(i, this.x(lane.start[i]), this.x(lane.end[i]));
  }

  /**
   * Adds a level, from `x0` to `x1`, to the columns that it touches.
   * @param {number} x0
   * @param {number} x1
   * @param {number} level
   * @param {(column: number, amount: number) => void} add
   */
  spread(x0, x1, level, add) {
    const last = Math.min(Math.floor(x1), this.view.width - 1);

    for (let column = Math.max(Math.floor(x0), 0); column <= last; column++)
      add(column, level * (Math.min(x1, column + 1) - Math.max(x0, column)));
  }

  /**
   * Round times, far enough apart to be written out.
   * @returns {[number, string][]}
   */
  ticks() {
    const least = 110 / this.scale, power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    const step = [1, 2, 5, 10].map(factor => factor * power).find(size => size >= least);
    const digits = clamp(9 - Math.floor(Math.log10(step)), 0, 9);
    /** @type {[number, string][]} */
    const ticks = [];

    for (let time = Math.ceil(this.view.start / step) * step; time <= this.view.end; time += step)
      ticks.push([Math.round(this.x(time)), moment(time, digits)]);
    return ticks;
  }

  /**
   * A stretch across all rows.
   * @param {Stretch} times
   * @param {string} colour
   * @param {number} height
   */
  band([start, end], colour, height) {
    const x0 = this.x(start), x1 = Math.max(this.x(end), x0 + 1);

    this.context.globalAlpha = x1 - x0 < this.view.width ? 0.07 : 0;
    this.box(colour, x0, 0, x1 - x0, height);
    this.context.globalAlpha = 0.8;
    this.box(colour, x0 - 0.5, 0, 1, height);
    this.box(colour, x1 - 0.5, 0, 1, height);
    this.context.globalAlpha = 1;
  }

  /**
   * @param {string} colour
   * @param {string} text
   * @param {number} x
   * @param {number} y
   */
  pill(colour, text, x, y) {
    const context = this.context;

    context.font = theme.font(11, "bold");
    const width = Math.max(16, context.measureText(text).width + 10);
    const left = clamp(x - width / 2, 0, this.view.width - width);

    context.fillStyle = colour;
    context.beginPath();
    context.roundRect(left, y - 8, width, 16, 8);
    context.fill();
    context.fillStyle = theme.get("panel");
    context.fillText(text, left + (width - context.measureText(text).width) / 2, y + 0.5);
    context.font = theme.font(11);
  }

  /**
   * @param {Stretch} times
   * @param {string} colour
   * @param {number} y
   */
  measure([start, end], colour, y) {
    const x0 = this.x(start), x1 = this.x(end);

    if (end < this.view.start || start > this.view.end)
      return;
    this.box(colour, x0, y + 10, x1 - x0, 2);
    if (end > start)
      this.pill(colour, duration(end - start), (x0 + x1) / 2, y);
  }
}
