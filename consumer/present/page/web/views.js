// SPDX-License-Identifier: MIT
// The views, a tab each, of the whole trace or of the range. Each tab has a search of its own.
"use strict";

class Views {
  /** @param {Moves} moves */
  constructor(moves) {
    this.moves = moves;
    this.edition = 0;
    this.names = "";
    /** @type {ViewData[]} */
    this.whole = [];
    /** @type {Table[]} */
    this.tables = [];
    /** @type {Latest<ViewData[]>} */
    this.narrowed = new Latest(() => this.update());
    $("#tabs").addEventListener("keydown", event => this.onKey(event));
    onInput("#row-filter", text => address.nudge({[`rows.${this.view.name}`]: text}));
  }

  /** @param {Report} report nothing until it is made */
  load(report) {
    this.whole = report?.views || [];
    this.edition++;
    this.update();
  }

  /**
   * @param {Stretch} range
   * @returns {Promise<ViewData[]>}
   */
  async narrow(range) {
    const {source, data} = this.moves.timeline;

    return await source.views(range) || [
      new Tally(await source.slices([], range, 0), data.tracks, range).view(data.tasksLeftOut),
      ...this.whole
    ];
  }

  /** Takes up the address. */
  update() {
    const {range} = address;

    $("#views").hidden = $("nav [data-section=views]").hidden = !this.whole.length;
    if (!this.whole.length)
      return;
    const isKnown =
        range && this.narrowed.want(`${range} ${this.edition}`, () => this.narrow(range));
    // While a trace grows, the answer for the same range serves until there is a newer one.
    const isNear = range && this.narrowed.answered.startsWith(`${range} `);
    const views = isKnown || isNear ? this.narrowed.answer : this.whole;
    const view = views.find(({name}) => name === address.get("tab")) ||
        views.find(({needs}) => !needs) || views[0];

    if (views !== this.views)
      this.showTabs(views);
    if (view !== this.view)
      this.open(view);
    [...$("#tabs").children].forEach((tab, at) => {
      tab.setAttribute("aria-selected", String(views[at] === view));
      tab.setAttribute("tabindex", views[at] === view ? "0" : "-1");
    });
    this.showScope(range, isNear);
    const filter = showSearch("#row-filter", address.get(`rows.${view.name}`));

    for (const table of this.tables)
      table.update(filter);
  }

  /**
   * @param {Stretch} range
   * @param {boolean} isAnswered
   */
  showScope(range, isAnswered) {
    const scope = $("#scope");

    scope.hidden = !range;
    if (!range)
      return;
    if (!isAnswered)
      scope.replaceChildren("This is the whole trace. The range is being worked out…");
    else if (this.whole.includes(this.view))
      scope.replaceChildren(
          "This is the whole trace. For the range, see the first tab, or report again with ",
          element("code", {}, windowOptions(range)));
    else
      scope.replaceChildren(`Only the range from ${moment(range[0])} to ${moment(range[1])}.`);
  }

  /** @param {ViewData[]} views */
  showTabs(views) {
    const names = views.map(view => `${view.name} ${view.needs}`).join();

    this.views = views;
    if (names === this.names)
      return;
    this.names = names;
    $("#tabs").replaceChildren(...views.map(({name, needs}) => {
      const tab = button(name, () => address.go({tab: name}));

      tab.setAttribute("role", "tab");
      return Object.assign(tab, {id: `tab-${name}`, className: needs ? "unrecorded" : ""});
    }));
  }

  /** @param {ViewData} view */
  open(view) {
    this.view = view;
    this.tables = view.tables.map(table => new Table(table, this.moves));
    $("#view").setAttribute("aria-labelledby", `tab-${view.name}`);
    $("#view").replaceChildren(
        view.needs ?
            element("p", {className: "missing"}, "This trace lacks the events. Record with ",
                    element("code", {}, visible(view.needs)), ".") :
            "",
        element("div", {className: "tables"}, ...this.tables.map(table => table.node)),
        ...view.notes.map(note => element("p", {className: "note"}, visible(note))));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const {views} = this, step = {ArrowLeft: views.length - 1, ArrowRight: 1}[event.key];

    if (!step)
      return;
    address.nudge({tab: views[(views.indexOf(this.view) + step) % views.length].name});
    $("#tabs [aria-selected=true]").focus();
  }
}
