// SPDX-License-Identifier: MIT
// The flame graph. It hangs from its root, so that the tasks stay in sight however deep it goes.
"use strict";

const LEVEL_HEIGHT = 18;
const THINNEST = 0.5;  // pixels
/** @type {Record<string, [number, number]>} By kind of frame: the first, and the range. */
const HUES = {
  u: [32, 22],
  k: [4, 16]
};
/** @type {Record<string, string>} */
const KINDS = {
  t: "task",
  u: "user space",
  k: "kernel",
  l: "not a function"
};

class Flame {
  /** @param {FlameData} data */
  constructor(data) {
    this.canvas = canvasAt("#flames canvas");
    this.redraw = oncePerFrame(() => this.draw());
    this.filter = "";
    this.flipped = false;
    /** @type {{node: FlameNode, x: number, width: number}[]} */
    this.boxes = [];
    $("#flame-none").hidden = data.profiles.length > 0;
    for (const part of ["#flames", "#flame-detail", "#flame-filter", "#flame-buttons"])
      $(part).hidden = !data.profiles.length;
    if (!data.profiles.length)
      return;
    /** @type {Frame[]} */
    this.frames = data.frames.map(text => ({kind: text[0], name: visible(text.slice(1))}));
    this.buttons = data.profiles.map(
        profile =>
            element("button", {type: "button", onclick: () => this.show(profile)}, profile.title));
    $("#flame-profiles").append(...this.buttons);
    this.show(data.profiles[0]);
    this.listen();
  }

  /** @param {ProfileData} profile */
  show(profile) {
    this.profile = profile;
    for (const button of this.buttons)
      button.ariaPressed = String(button.textContent === profile.title);
    this.paths = this.readPaths();
    if (this.flipped)
      this.turnPaths();
    this.plant();
    this.search(this.filter);
  }

  /**
   * @param {number} weight
   * @param {boolean} [bare] whether a count goes without its unit
   * @returns {string}
   */
  amount(weight, bare = false) {
    if (this.profile.unit === "ns")
      return duration(weight);
    return bare ? count(weight) : `${count(weight)} ${this.profile.unit}`;
  }

  /**
   * See put_profile() in drawing.c.
   * @returns {Path[]}
   */
  readPaths() {
    const next = unpack(this.profile.paths), paths = [];

    for (let seen; (seen = next()) !== undefined;)
      paths.push({count: seen, frames: Array.from({length: next()}, () => this.frames[next()])});
    return paths;
  }

  /** Starts a new tree of the paths. */
  plant() {
    const total = this.paths.reduce((sum, path) => sum + path.count, 0);

    /** @type {FlameNode} */
    this.root = {frame: {kind: "t", name: "all"}, depth: 0, total, paths: this.paths};
    this.zoom(this.root);
  }

  /** Turns the stacks over, which joins a function's samples however it was reached. */
  flip() {
    this.flipped = !this.flipped;
    $("#flame-flip").ariaPressed = String(this.flipped);
    this.turnPaths();
    this.plant();
  }

  turnPaths() {
    for (const path of this.paths)
      path.frames.reverse();
  }

  /**
   * Made when they are first needed, since most are too thin ever to be drawn.
   * @param {FlameNode} node
   * @returns {FlameNode[]}
   */
  children(node) {
    if (node.children)
      return node.children;
    const found = new Map();

    for (const path of node.paths) {
      const frame = path.frames[node.depth];

      if (!frame)
        continue;
      if (!found.has(frame))
        found.set(frame, {frame, parent: node, depth: node.depth + 1, total: 0, paths: []});
      found.get(frame).total += path.count;
      found.get(frame).paths.push(path);
    }
    node.children = [...found.values()].sort((a, b) => b.total - a.total);
    return node.children;
  }

  /**
   * @param {FlameNode} node
   * @returns {Statement}
   */
  describe(node) {
    const own = node.total - this.children(node).reduce((sum, child) => sum + child.total, 0);

    return [
      node.frame.name,
      `${this.amount(node.total)}, ` +
          `${percent(node.total / this.root.total)} of all` +
          (this.flipped ? "" : `; ${this.amount(own, true)} in itself`) +
          (node.parent ? ` · ${KINDS[node.frame.kind]}` : "")
    ];
  }

  /** @param {string} filter */
  search(filter) {
    for (const frame of this.frames)
      frame.matches = Boolean(filter) && frame.name.toLowerCase().includes(filter);
    const found = this.root.paths.filter(path => path.frames.some(frame => frame.matches))
                      .reduce((sum, path) => sum + path.count, 0);

    this.filter = filter;
    $("#flame-total").textContent = this.amount(this.root.total) +
        (this.profile.leftOut ?
             `, and ${this.amount(this.profile.leftOut, true)} with rare stacks left out` :
             "") +
        (filter ? `; ${this.amount(found, true)} match (${percent(found / this.root.total)})` : "");
    this.redraw();
  }

  /** @param {FlameNode} node */
  choose(node) {
    const scroller = this.canvas.parentElement, y = node.depth * LEVEL_HEIGHT;

    this.chosen = node;
    if (node.depth < this.top.depth)
      this.top = node;
    scroller.scrollTop = clamp(scroller.scrollTop, y + LEVEL_HEIGHT - scroller.clientHeight, y);
    $("#flame-detail").replaceChildren(...statement(this.describe(node)));
    this.redraw();
  }

  /** @param {FlameNode} node */
  zoom(node) {
    this.top = node;
    this.choose(node);
  }

  /**
   * @param {FlameNode} node
   * @param {number} x
   * @param {number} width
   */
  place(node, x, width) {
    this.boxes.push({node, x, width});
    for (const child of this.children(node)) {
      const part = width * child.total / node.total;

      if (part < THINNEST)
        break;
      this.place(child, x, part);
      x += part;
    }
  }

  /**
   * @param {Frame} frame
   * @returns {string}
   */
  colour(frame) {
    if (frame.kind === "t")
      return theme.get("call");
    if (frame.kind === "l")
      return `hsl(212 ${theme.get("flame-tone")})`;
    const [first, range] = HUES[frame.kind];

    return `hsl(${first + range * hue(frame.name)} ${theme.get("flame-tone")})`;
  }

  draw() {
    if (!this.root)
      return;
    const full = this.canvas.clientWidth;

    this.boxes = [];
    for (let node = this.top.parent; node; node = node.parent)
      this.boxes.push({node, x: 0, width: full});
    this.place(this.top, 0, full);
    this.canvas.style.height = `${
        LEVEL_HEIGHT *
        (1 + this.boxes.reduce((most, box) => Math.max(most, box.node.depth), 0))}px`;
    const context = surface(this.canvas);

    for (const {node, x, width} of this.boxes) {
      const y = node.depth * LEVEL_HEIGHT;
      const faint = this.filter ? !node.frame.matches : node.depth < this.top.depth;

      context.globalAlpha = faint ? 0.35 : 1;
      context.fillStyle = this.colour(node.frame);
      context.fillRect(x, y, width > 3 ? width - 1 : width, LEVEL_HEIGHT - 1);
      context.globalAlpha = faint ? 0.7 : 1;
      context.fillStyle = context.strokeStyle = theme.get("on-slice");
      if (width > TEXT_ROOM)
        fitText(context, node.frame.name, x + 4, y + LEVEL_HEIGHT / 2, width - 8);
      if (node === this.chosen && node !== this.top)
        context.strokeRect(x + 0.5, y + 0.5, width - 2, LEVEL_HEIGHT - 2);
    }
  }

  /**
   * @param {MouseEvent} event
   * @returns {FlameNode}
   */
  pick(event) {
    const box =
        this.boxes.find(({node, x, width}) => event.offsetX >= x && event.offsetX < x + width &&
                            node.depth === Math.floor(event.offsetY / LEVEL_HEIGHT));

    return box && box.node;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const {chosen} = this, row = chosen === this.top ? [] : this.children(chosen.parent);
    /** @type {Record<string, FlameNode>} */
    const moves = {
      ArrowUp: chosen.parent,
      ArrowDown: this.children(chosen)[0],
      ArrowLeft: row[row.indexOf(chosen) - 1],
      ArrowRight: row[row.indexOf(chosen) + 1],
    };

    if (event.key === "Enter" || event.key === "Escape")
      this.zoom(event.key === "Enter" ? chosen : this.root);
    else if (event.key in moves)
      this.choose(moves[event.key] || chosen);
    else
      return;
    event.preventDefault();
  }

  listen() {
    const {canvas} = this;

    canvas.addEventListener("click", event => this.zoom(this.pick(event) || this.top));
    canvas.addEventListener("pointermove", event => {
      const node = this.pick(event);

      tip(event, node && this.describe(node));
    });
    canvas.addEventListener("pointerleave", event => tip(event, null));
    canvas.parentElement.addEventListener("keydown", event => this.onKey(event));
    $("#flame-flip").addEventListener("click", () => this.flip());
    $("#flame-all").addEventListener("click", () => this.zoom(this.root));
    onSearch("#flame-filter", filter => this.search(filter));
    new ResizeObserver(this.redraw).observe(canvas.parentElement);
  }
}
