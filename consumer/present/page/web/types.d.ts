// SPDX-License-Identifier: MIT
// The types that the scripts' comments name. Only the checker reads this file.

// What page.c and drawing.c write. Times are nanoseconds since `Report.origin`.

/** A list of numbers: see data.h. */
type Packed = string;

interface Report {
  version: string;
  title: string;
  summary: string;
  verdict: string|null;
  /** Seconds since boot. */
  origin: number;
  notes: string[];
  findings: Finding[];
  findingsLeftOut: number;
  views: ViewData[];
  timeline: TimelineData;
  flame: FlameData;
}

interface Task {
  tid: number;
  comm: string|null;
}

interface Finding {
  text: string;
  cause: string;
  advice: string|null;
  command: string|null;
  time: number;
  duration: number;
  /** The duration, as the text has it. */
  length: string;
  count: number;
  cpu: number;
  victim: Task;
  culprit: Task;
  chain: Task[];
  messages: {time: number, task: Task, text: string}[];
}

/** Nothing, a text, or a figure as it is shown and as it sorts. */
type Cell = null|string|[string, number];

interface TableData {
  title: string;
  whole: number;
  total: number;
  columns: {title: string, kind: "text"|"time"|"id"|"amount"}[];
  rows: Cell[][];
}

interface ViewData {
  name: string;
  needs: string|null;
  notes: string[];
  tables: TableData[];
}

interface CpuData extends Record<"tasks"|"irqs"|"softirqs"|"lost"|"khz"|"limit", Packed> {
  number: number;
}

interface TaskData extends Task, Record<"running"|"woken"|"preempted"|"blocked"|"calls", Packed> {
  ran: number;
}

interface SpansData {
  leftOut: number;
  lanes: Packed[];
}

interface TimelineData extends Record<"marks"|"messages"|"paused"|"suspended", Packed> {
  start: number;
  end: number;
  scheduled: number;
  topKhz: number;
  cpus: CpuData[];
  marked: SpansData;
  requests: SpansData;
  tasks: TaskData[];
  tasksLeftOut: number;
  labels: string[];
}

interface ProfileData {
  title: string;
  /** "ns", or what is counted. */
  unit: string;
  paths: Packed;
  leftOut: number;
}

interface FlameData {
  profiles: ProfileData[];
  /** Each begins with a letter for its kind. */
  frames: string[];
}

// The scripts' own.

/** What something is, and more about it. */
type Statement = [string, string];
type Stretch = [number, number];
type Shape = "slices"|"points"|"curve"|"limit"|"gap";

interface Label {
  text: string;
  /** The text without a task's number. */
  name: string;
  tid: number;
  hue: number;
  failed: boolean;
}

/** A lane of slices, and how to show each by its value. */
interface Layer {
  lane: Lane;
  shape: Shape;
  colour: (value?: number) => string;
  text: (value: number) => string;
  describe: (value: number) => string;
  tid?: (value: number) => number;
  /** The style sheet's name for the colour of its texts. */
  ink?: string;
}

interface Row {
  height: number;
  layers: Layer[];
  y?: number;
  name?: string;
  heading?: string;
  /** It belongs to the row above. */
  joined?: boolean;
  owner?: string;
  note?: string;
  role?: string;
  cpu?: number;
  load?: Lane;
  tid?: number;
  ran?: string;
  /** Of all layers, by time; made when keys first step through them. */
  slices?: Choice[];
}

/** A row, and perhaps a slice of it. */
interface Choice {
  row: Row;
  layer?: Layer;
  index?: number;
}

/** The times `start` to `end` span `width` pixels from `left`. */
interface Viewport {
  start: number;
  end: number;
  left: number;
  width: number;
  /** The kHz at the top of a frequency row. */
  fastest: number;
  /** The task that stands out in the CPUs' rows. */
  focus?: number;
}

interface Gesture {
  move?: (event: PointerEvent, right: number, down: number) => void;
  drop?: (event: PointerEvent) => void;
  click?: (event: PointerEvent) => void;
}

interface Frame {
  kind: string;
  name: string;
  matches?: boolean;
}

interface Path {
  count: number;
  frames: Frame[];
}

interface FlameNode {
  frame: Frame;
  depth: number;
  total: number;
  paths: Path[];
  parent?: FlameNode;
  children?: FlameNode[];
}

// Browsers have these, but TypeScript 4.8 does not know them.

interface CanvasPath {
  roundRect(x: number, y: number, width: number, height: number, radius: number): void;
}

interface ARIAMixin {
  role: string|null;
}

interface Array<T> {
  findLast(test: (item: T) => unknown): T|undefined;
}
