// SPDX-License-Identifier: MIT
// Draws lanes of levels: frequencies and counters.
"use strict";

class CurveBrush extends Brush {
  /**
   * The mean, lowest and highest level in each column, or NaN where it is not known.
   * @param {Lane} lane
   * @returns {Record<"means" | "lows" | "highs", Float64Array>}
   */
  levels(lane) {
    const {width} = this.view, sums = new Float64Array(width), cover = new Float64Array(width);
    const lows = new Float64Array(width).fill(NaN), highs = lows.slice();

    this.each(lane, (i, x0, x1) => {
      this.coarse ||= lane.count[i] > 1 && x1 - x0 > 4;
      this.spread(x0, x1, 1, (column, amount) => {
        const weight = amount + 1e-9;  // a slice may have no length

        sums[column] += weight * lane.value[i];
        lows[column] = cover[column] ? Math.min(lows[column], lane.low[i]) : lane.low[i];
        highs[column] = cover[column] ? Math.max(highs[column], lane.high[i]) : lane.high[i];
        cover[column] += weight;
      });
    });
    return {means: sums.map((sum, column) => sum / cover[column]), lows, highs};
  }

  /**
   * Frequencies share one scale. A counter's fits what is in sight.
   * @param {Stroke} stroke
   * @param {number[]} seen
   * @returns {(level: number) => number} where a level is drawn
   */
  scaleOf({style, y, height}, seen) {
    const isCounter = style === STYLES.counter;
    const low = isCounter ? Math.min(...seen) : 0;
    const high = isCounter ? Math.max(...seen) : this.view.fastest;

    return level =>
               y + height - 1 - (height - 4) * (high > low ? (level - low) / (high - low) : 0.5);
  }

  /**
   * @param {Float64Array} tops
   * @param {string} colour
   */
  trace(tops, colour) {
    const line = new Path2D();

    tops.forEach((top, column) => {
      if (Number.isNaN(top))
        return;
      line[column && !Number.isNaN(tops[column - 1]) ? "lineTo" : "moveTo"](column, top);
      line.lineTo(column + 1, top);
    });
    this.context.strokeStyle = colour;
    this.context.stroke(line);
  }

  /** @param {Stroke} stroke */
  limit(stroke) {
    const top = this.scaleOf(stroke, []), {means} = this.levels(stroke.lane);

    this.context.setLineDash([2, 3]);
    this.trace(means.map(khz => (khz < this.view.fastest - 1 ? top(khz) : NaN)),
               colourOf(stroke.style));
    this.context.setLineDash([]);
  }

  /**
   * A line through the means, and a band from the lowest to the highest, so that no peak is lost.
   * @param {Stroke} stroke
   */
  curve(stroke) {
    const {lane, style, y, height} = stroke, colour = colourOf(style);
    const {columns} = this.view, ink = columns.ink(colour);
    const {means, lows, highs} = this.levels(lane);
    const seen = [...lows, ...highs].filter(Number.isFinite), top = this.scaleOf(stroke, seen);
    let needsScale = style === STYLES.counter && seen.length > 0;

    this.trace(means.map(top), colour);
    means.forEach((mean, x) => {
      if (Number.isNaN(mean))
        return;
      const line = Math.round(top(mean)), peak = Math.round(top(highs[x]));

      columns.set(x, line, Math.round(y + height - line), ink, 0.14);
      columns.set(x, peak, Math.round(top(lows[x])) - peak, ink, 0.35);
    });
    this.each(lane, (i, x0, x1) => {
      const line = top(lane.value[i]), left = Math.max(x0, 0);

      if (lane.count[i] > 1 || x1 - left < 58)
        return;
      needsScale = false;
      this.write(colour, style.level(lane.value[i], stroke.track), left + 4,
                 line > y + height / 2 ? line - 7 : y + height - 6, x1 - left - 6);
    });
    if (needsScale)
      this.write(theme.get("text"),
                 `${figure(Math.min(...seen))} to ${style.level(Math.max(...seen), stroke.track)}`,
                 4, y + 6, 300);
  }
}
