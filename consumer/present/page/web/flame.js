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
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.canvas = canvasAt("#flames canvas");
    this.redraw = oncePerFrame(() => this.draw());
    /** @type {{node: FlameNode, x: number, width: number}[]} */
    this.boxes = [];
    /** @type {Latest<number[]>} */
    this.sums = new Latest(() => this.update());
    this.edition = 0;
    this.tree = "";
    /** @type {FlameNode} The one that has the whole width. */
    this.top = null;
    this.listen();
  }

  /** @param {FlameData} data nothing while the trace is being read */
  load(data) {
    const any = data?.weights.length > 0;

    $("#flame-none").hidden = any || !data;
    for (const part of ["#flames", "#flame-detail", "#flame-of", "#flame-filter", "#flame-buttons"])
      $(part).hidden = !any;
    this.profiles = any ? new Profiles(data) : null;
    this.weights = data?.weights || [];
    this.edition++;
    $("#flame-profiles")
        .replaceChildren(...this.weights.map(
            at => button(PROFILES[at].title, () => address.go({flame: PROFILES[at].name}))));
    this.update();
  }

  /** Takes up the address. */
  update() {
    if (!this.profiles)
      return;
    const {range} = address, choice = address.get("of");
    const isKnown =
        range && this.sums.want(`${range} ${this.edition}`, () => this.source.sums(range));
    const sums = isKnown ? this.sums.answer : null;

    if (range && !isKnown)
      return;
    this.weight =
        this.weights.find(at => PROFILES[at].name === address.get("flame")) ?? this.weights[0];
    this.flipped = Boolean(address.get("flip"));
    this.scope = sums ? " in the range" :
        range         ? " in the whole trace: only rubato view can narrow so many to the range" :
                        "";
    const tree = [this.edition, this.weight, range, choice, this.flipped].join(" ");

    if (tree !== this.tree) {
      this.tree = tree;
      this.showControls(choice);
      this.plant(this.profiles.paths(this.weight, sums, choice, this.flipped));
    }
    const top = this.nodeAt(address.get("frame")),
          filter = showSearch("#flame-filter", address.get("function"));

    if (top !== this.top) {
      this.top = top;
      this.choose(top);
    }
    if (filter !== this.filter)
      this.search(filter);
  }

  /** @param {string} choice */
  showControls(choice) {
    const menu = /** @type {HTMLSelectElement} */ ($("#flame-of"));

    this.weights.forEach((weight, at) =>
                             $("#flame-profiles")
                                 .children[at]
                                 .setAttribute("aria-pressed", String(weight === this.weight)));
    $("#flame-flip").setAttribute("aria-pressed", String(this.flipped));
    if (this.listed !== `${this.edition} ${this.weight}`) {
      this.listed = `${this.edition} ${this.weight}`;
      menu.replaceChildren(new Option("All processes", ""),
                           new Option("All, joined by name", BY_NAME));
      for (const each of this.profiles.choices(this.weight))
        menu.append(new Option(each.name, each.choice));
    }
    menu.value = choice;
  }

  /**
   * @param {number} weight
   * @param {boolean} [bare] whether a count goes without its unit
   * @returns {string}
   */
  amount(weight, bare = false) {
    const {noun} = PROFILES[this.weight];

    if (!noun)
      return duration(weight);
    return bare ? count(weight) : counted(weight, noun);
  }

  /** @param {Path[]} paths */
  plant(paths) {
    const total = paths.reduce((sum, path) => sum + path.count, 0);

    /** @type {FlameNode} */
    this.root = {frame: {kind: "t", name: "all"}, depth: 0, total, paths};
    this.filter = null;
  }

  /**
   * As far along that way as this tree goes.
   * @param {string} way the names of frames from the root, a line each
   * @returns {FlameNode}
   */
  nodeAt(way) {
    let node = this.root;

    for (const name of way.split("\n")) {
      const child = this.children(node).find(({frame}) => frame.name === name);

      if (!child)
        break;
      node = child;
    }
    return node;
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
          `${percent(node.total / this.root.total || 0)} of all` +
          (this.flipped ? "" : `; ${this.amount(own, true)} in itself`) +
          (node.parent ? ` · ${KINDS[node.frame.kind]}` : "")
    ];
  }

  /** @param {string} filter */
  search(filter) {
    const {total, paths} = this.root;

    for (const frame of [...this.profiles.frames, ...this.profiles.taskFrames.values()])
      frame.matches = Boolean(filter) && frame.name.toLowerCase().includes(filter);
    const found = paths.filter(path => path.frames.some(frame => frame.matches))
                      .reduce((sum, path) => sum + path.count, 0);

    this.filter = filter;
    $("#flame-total").textContent = this.amount(total) + this.scope +
        (filter ? `; ${this.amount(found, true)} found (${percent(found / total || 0)})` : "");
    this.redraw();
  }

  /** @param {FlameNode} node */
  choose(node) {
    const scroller = this.canvas.parentElement, y = node.depth * LEVEL_HEIGHT;

    if (node.depth < this.top.depth) {
      this.zoom(node);
      return;
    }
    this.chosen = node;
    scroller.scrollTop = clamp(scroller.scrollTop, y + LEVEL_HEIGHT - scroller.clientHeight, y);
    $("#flame-detail").replaceChildren(...statement(this.describe(node)));
    this.redraw();
  }

  /**
   * To zoom into a process or a thread is to choose it, so that flipping keeps it.
   * @param {FlameNode} node
   */
  zoom(node) {
    const way = [];

    for (let each = node; each.parent; each = each.parent)
      way.unshift(each.frame.name);
    if (node.frame.choice && node.frame.choice !== address.get("of"))
      address.go({of: node.frame.choice, frame: ""});
    else
      address.go({frame: way.join("\n")});
  }

  /** Out of the frame, and then out of the task. */
  zoomOut() {
    address.go(address.get("frame") ? {frame: ""} : {of: ""});
    this.choose(this.root);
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
    if (!this.root || !this.profiles)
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

    if (event.key === "Enter")
      this.zoom(chosen);
    else if (event.key === "Escape")
      this.zoomOut();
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

      tip(event, !event.buttons && node && this.describe(node));
    });
    canvas.addEventListener("pointerleave", event => tip(event, null));
    canvas.parentElement.addEventListener("keydown", event => this.onKey(event));
    $("#flame-flip")
        .addEventListener("click", () => address.go({flip: this.flipped ? "" : "1", frame: ""}));
    $("#flame-all").addEventListener("click", () => address.go({of: "", frame: ""}));
    onInput("#flame-filter", text => address.nudge({function: text}));
    onInput("#flame-of", choice => address.go({of: choice, frame: ""}));
    new ResizeObserver(this.redraw).observe(canvas.parentElement);
  }
}
