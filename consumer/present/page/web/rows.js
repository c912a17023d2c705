// SPDX-License-Identifier: MIT
// The timeline's rows. Each has layers, and a layer is a lane of slices with a way to show them:
// a shape, and functions from a slice's value to its colour, its text and its description.
"use strict";

class Rows {
  /** @param {TimelineData} data */
  constructor(data) {
    this.data = data;
    /** @type {Map<number, Label>} */
    this.labels = new Map();
    this.cpus = data.cpus.map(cpu => this.cpuRows(cpu));
    this.stops = [
      this.layer(data.paused, "gap", "quiet",
                 {text: () => "paused", describe: () => "The trace was paused"}),
      this.layer(data.suspended, "gap", "quiet",
                 {text: () => "suspended", describe: () => "The machine was suspended"}),
    ].filter(layer => !layer.lane.empty);
    this.notes = [
      this.row("Marks", 20, [this.layer(data.marks, "points", "accent")]),
      ...this.spanRows("", data.marked, value => this.tint(value)),
      this.row("Messages", 20, [this.layer(data.messages, "points", "quiet")]),
    ].filter(row => row.layers.length);
    this.requests = this.spanRows("Disk", data.requests, () => theme.get("call"));
    this.tasks = data.tasks.map(task => this.taskRows(task)).filter(rows => rows[0].layers.length);
  }

  /**
   * @param {number} number
   * @returns {Label}
   */
  label(number) {
    if (!this.labels.has(number)) {
      const text = visible(this.data.labels[number]);
      const [, name = text, tid] = /^(.*) \((\d+)\)$/.exec(text) || [];

      this.labels.set(
          number, {text, name, tid: Number(tid), hue: hue(name), failed: / → E\w+$/.test(text)});
    }
    return this.labels.get(number);
  }

  /**
   * Tasks keep away from the yellows and reds, which mean waiting.
   * @param {number} value
   * @returns {string}
   */
  tint(value) {
    return `hsl(${Math.round(95 + 225 * this.label(value).hue)} ${theme.get("slice-tone")})`;
  }

  /**
   * @param {string} packed
   * @param {Shape} shape
   * @param {string | ((value: number) => string)} colour
   * @param {Partial<Layer>} [more]
   * @returns {Layer}
   */
  layer(packed, shape, colour, more = {}) {
    /**
     * @param {number} value
     * @returns {string}
     */
    const text = value => this.label(value).text;

    return {
      lane: new Lane(packed, this.data.start),
      shape,
      colour: typeof colour === "string" ? () => theme.get(colour) : colour,
      text,
      describe: text,
      ...more,
    };
  }

  /**
   * @param {string} name
   * @param {number} height
   * @param {Layer[]} layers
   * @param {Partial<Row>} [more]
   * @returns {Row}
   */
  row(name, height, layers, more = {}) {
    return {name, height, layers: layers.filter(layer => !layer.lane.empty), ...more};
  }

  /**
   * @param {string} name
   * @param {SpansData} spans
   * @param {(value: number) => string} colour
   * @returns {Row[]}
   */
  spanRows(name, spans, colour) {
    const note = spans.leftOut ? `${count(spans.leftOut)} left out` : "";

    return spans.lanes.map(
        (lane, depth) => this.row(
            depth ? "" : name, 18, [this.layer(lane, "slices", colour)],
            {joined: depth > 0 || !name, note: depth ? "" : note, owner: name || "Marks"}));
  }

  /**
   * @param {CpuData} cpu
   * @returns {Row[]}
   */
  cpuRows(cpu) {
    const owner = `CPU ${cpu.number}`;
    const lost = this.layer(cpu.lost, "gap", "lost");
    const tasks = this.layer(cpu.tasks, "slices", value => this.tint(value), {
      text: value => this.label(value).name,
      tid: value => this.label(value).tid,
    });
    const interrupts = this.row("interrupts", 14,
                                [
                                  this.layer(cpu.softirqs, "slices", "softirq"),
                                  this.layer(cpu.irqs, "slices", "irq", {ink: "panel"}),
                                ],
                                {joined: true, owner});
    const speed = this.row(
        "frequency", 30,
        [
          this.layer(cpu.limit, "limit", "quiet", {describe: khz => `Limit of ${frequency(khz)}`}),
          this.layer(cpu.khz, "curve", "curve", {describe: frequency}),
        ],
        {joined: true, owner});

    if (interrupts.layers.length && !lost.lane.empty)
      interrupts.layers.push({...lost, text: () => ""});
    return [
      this.row(owner, 24, [tasks, lost], {cpu: cpu.number, load: tasks.lane}),
      ...[interrupts, speed].filter(row => row.layers.length)
    ];
  }

  /**
   * @param {TaskData} task
   * @returns {Row[]}
   */
  taskRows(task) {
    const name = visible(task.comm || "task"), owner = `${name} (${task.tid})`;
    /**
     * @param {string} verb
     * @param {number} value
     * @returns {string}
     */
    const by = (verb, value) =>
        (this.label(value).text ? `, ${verb} by ${this.label(value).text}` : "");
    /**
     * @param {string} verb
     * @returns {Partial<Layer>}
     */
    const waiting = verb => ({
      text: value => `waiting for a CPU${by(verb, value)}`,
      describe: value => `Waiting for a CPU${by(verb, value)}`,
    });
    const states =
        this.row(name, 20,
                 [
                   this.layer(task.running, "slices", "running", {
                     text: cpu => `on CPU ${cpu}`,
                     describe: cpu => `Running on CPU ${cpu}`,
                   }),
                   this.layer(task.woken, "slices", "runnable", waiting("woken")),
                   this.layer(task.preempted, "slices", "runnable", waiting("preempted")),
                   this.layer(task.blocked, "slices", "blocked", {
                     text: () => "blocked",
                     describe: () => "Blocked",
                   }),
                 ],
                 {tid: task.tid, owner, note: String(task.tid), ran: duration(task.ran)});
    const calls =
        this.row("syscalls", 16,
                 [
                   this.layer(task.calls, "slices",
                              value => theme.get(this.label(value).failed ? "failed" : "call")),
                 ],
                 {tid: task.tid, owner, joined: true});

    if (!states.layers.length)
      return [{...states, layers: calls.layers}];
    return calls.layers.length ? [states, calls] : [states];
  }

  /**
   * The highest frequency or limit, in kHz.
   * @returns {number}
   */
  fastest() {
    if (!this.top)
      this.top =
          Math.max(1, this.data.topKhz,
                   ...this.cpus.flat()
                       .flatMap(row => row.layers)
                       .filter(layer => layer.shape === "curve" || layer.shape === "limit")
                       .map(layer => layer.lane.open().value.reduce((a, b) => Math.max(a, b), 0)));
    return this.top;
  }

  /**
   * @param {Finding} finding
   * @returns {Row[]}
   */
  cast(finding) {
    const roles = new Map([[finding.victim.tid, "victim"]]);

    for (const task of [...finding.chain, finding.culprit])
      if (task.tid !== finding.victim.tid)
        roles.set(task.tid, task.tid === finding.culprit.tid ? "culprit" : "waker");
    const tasks = [...roles].flatMap(
        ([tid, role]) => this.tasks.filter(rows => rows[0].tid === tid)
                             .flatMap(([first, ...rest]) => [{...first, role}, ...rest]));
    // Among many CPUs, the finding's own could be out of sight.
    const cpu = this.cpus.length > 4 && this.cpus.find(rows => rows[0].cpu === finding.cpu);

    return [...tasks, ...cpu || []];
  }

  /**
   * All that are to be shown, each with its `y`.
   * @param {Finding} finding
   * @param {string} filter
   * @returns {Row[]}
   */
  list(finding, filter) {
    const tasks = this.tasks.filter(rows => rows[0].owner.toLowerCase().includes(filter));
    const more =
        this.data.tasksLeftOut ? `; ${count(this.data.tasksLeftOut)} more have no row` : "";
    /**
     * @param {string} heading
     * @param {Row[]} rows
     * @param {boolean} [always]
     * @returns {Row[]}
     */
    const group = (heading, rows, always) =>
        (rows.length || always ? [{heading, height: 22, layers: []}, ...rows] : []);
    const found = group(`Tasks that match: ${count(tasks.length)}${more}`, tasks.flat(), true);
    const cast = finding ? this.cast(finding) : [];
    /**
     * @param {Row[]} rows
     * @returns {boolean}
     */
    const isCast = ([row]) => cast.some(other => other.tid === row.tid);
    /**
     * @param {Row[]} rows
     * @returns {boolean}
     */
    const isActive = ([row]) =>
        row.layers.some(({lane}) => lane.holds(finding.time, finding.time + finding.duration));
    const active = finding && !filter ? tasks.filter(rows => !isCast(rows) && isActive(rows)) : [];
    let y = 0;

    return [
      ...filter ? found : [],
      ...group("In this finding", cast),
      ...group(this.data.scheduled || !this.cpus.length ?
                   "Machine" :
                   "Machine: record with -e default to see which task runs",
               [...this.notes, ...this.cpus.flat(), ...this.requests]),
      ...group("Tasks that were active meanwhile", active.flat()),
      ...group(`${finding ? "Other tasks" : "Tasks"}, the busiest first${more}`,
               filter ? [] : tasks.filter(rows => !active.includes(rows) && !isCast(rows)).flat()),
    ].map(row => ({...row, y: (y += row.height) - row.height}));
  }
}
