// SPDX-License-Identifier: MIT
// Columns of one pixel, of which a dense picture has tens of thousands. A canvas is slow to draw so
// many, so they are set in memory and then drawn as one image.
"use strict";

class Columns {
  constructor() {
    this.pen = element("canvas", {}).getContext("2d");
    /** @type {Map<string, number>} */
    this.inks = new Map();
    this.image = new ImageData(1, 1);
    this.pixels = new Uint32Array(1);
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  clear(width, height) {
    if (width === this.image.width && height === this.image.height) {
      this.pixels.fill(0);
      return;
    }
    Object.assign(this.pen.canvas, {width, height});
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  /**
   * @param {string} colour an opaque one
   * @returns {number} its red, green and blue, from the lowest byte up
   */
  ink(colour) {
    if (!this.inks.has(colour)) {
      this.pen.fillStyle = colour;
      const [red, green, blue] = this.pen.fillStyle.match(/\w\w/g).map(hex => parseInt(hex, 16));

      this.inks.set(colour, red | green << 8 | blue << 16);
    }
    return this.inks.get(colour);
  }

  /**
   * @param {number} x
   * @param {number} top
   * @param {number} height
   * @param {number} ink
   * @param {number} alpha
   */
  set(x, top, height, ink, alpha) {
    const {pixels, image: {width}} = this, pixel = ink | 255 * alpha << 24;
    const from = Math.round(top), end = Math.min((from + height) * width, pixels.length);

    for (let at = Math.max(from, 0) * width + x; at < end; at += width)
      pixels[at] = pixel;
  }

  /** @param {CanvasRenderingContext2D} context */
  draw(context) {
    this.pen.putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.pen.canvas, 0, 0);
  }
}
