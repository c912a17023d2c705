// SPDX-License-Identifier: MIT
// The types that the scripts' comments name. Only the checker reads this file.

// What answer/ writes. Times are nanoseconds since `Outline.origin`.

/** A list of numbers: see answer/data.h. */
type Packed = string;

interface Outline {
  version: string;
  title: string;
  /** Seconds since boot. */
  origin: number;
  timeline: TimelineData;
  /** A server has these two only later. */
  flame?: FlameData;
  report?: Report;
}

interface FileData extends Outline {
  sheet: SheetData;
  events: EventsData;
  /** Left out if there are too many. */
  weighings?: Packed;
}

interface Progress {
  stamp: number;
  work: "timeline"|"report"|null;
  done: number;
  all: number;
  follows: boolean;
}

interface Report {
  summary: string;
  verdict: string|null;
  notes: string[];
  findings: Finding[];
  findingsLeftOut: number;
  views: ViewData[];
}

interface Task {
  tid: number;
  comm: string|null;
}

interface Finding {
  /** Given by the page. */
  id: string;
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
  path: Task[];
  /** The keys of tracks. */
  active: string[];
  messages: {time: number, task: Task, text: string}[];
}

/** Nothing, a text, or a figure as it is shown and as it sorts. */
type Cell = null|string|[string, number];

interface Column {
  key: string;
  title: string;
  kind: "text"|"time"|"id"|"amount"|"length";
}

interface TableData {
  name: string;
  title: string;
  whole: number;
  total: number;
  columns: Column[];
  rows: Cell[][];
}

interface ViewData {
  name: string;
  needs: string|null;
  notes: string[];
  tables: TableData[];
}

interface Track {
  key: string;
  kind: string;
  id: number;
  pid: number;
  title?: string;
  unit?: string;
  leftOut?: number;
  ran?: number;
  names?: string[];
  /** When it got each of those. */
  since?: number[];
  /** How many lanes it has of each kind. */
  depths: Record<string, number>;
}

interface TimelineData {
  start: number;
  end: number;
  reached: number;
  scheduled: boolean;
  error: number|null;
  topKhz: number;
  tasksLeftOut: number;
  seriesLeftOut: number;
  tracks: Track[];
}

interface SheetData {
  /** By key, kind and depth. */
  tracks: Record<string, Record<string, Packed[]>>;
  labels: string[];
}

interface EventsData {
  excerpts: {from: number, before: number, list: Packed}[];
  lines: string[];
}

interface FlameData {
  weights: number[];
  paths: Packed;
  /** Each begins with a letter for its kind. */
  frames: string[];
}

// The scripts' own.

/** What something is, and more about it. */
type Statement = [string, string];
type Stretch = [number, number];

/** An answer is null if a file does not have it. */
interface Source {
  served: boolean;
  watch(onOutline: (outline: Outline) => void, onProgress: (progress: Progress) => void): void;
  /** Neighbours that together are shorter than the grain may be merged. */
  slices(keys: string[], stretch: Stretch, grain: number): Promise<Sheet>;
  events(time: number): Promise<TraceEvent[]>;
  /** By path and weight. */
  sums(range: Stretch): Promise<number[]>;
  views(range: Stretch): Promise<ViewData[]>;
}

interface TraceEvent {
  time: number;
  error: number;
  cpu: number;
  tid: number;
  lines: string[];
}

interface Label {
  raw: string;
  /** As it is shown. */
  text: string;
  /** That, without a task's number. */
  name: string;
  /** The key of a track, or empty. */
  link: string;
  hue: number;
}

interface Style {
  shape: "slices"|"points"|"curve"|"limit"|"gap";
  noun: string;
  /** The style sheet's name for it, like the next. */
  colour: string|((label: Label) => string);
  ink?: string;
  text?: (label: Label) => string;
  /** What is written on a slice, if the text does not fit. */
  brief?: (label: Label) => string;
  /** If its lanes have levels: spells one out. */
  level?: (level: number, track: Track) => string;
  /** The slices of other tasks than the chosen one are fainter. */
  dims?: boolean;
}

/** Names a lane. */
interface Layer {
  track: Track;
  kind: string;
  depth: number;
}

interface Slice {
  layer: Layer;
  label: Label;
  start: number;
  end: number;
  error: number;
  open: number;
  count: number;
  busy: number;
  level: number;
  low: number;
  high: number;
}

interface Row {
  height: number;
  layers: Layer[];
  /** It has either this, or the rest. */
  heading?: string;
  id?: string;
  track?: Track;
  y?: number;
  name?: string;
  /** It belongs to the row above. */
  joined?: boolean;
  note?: string;
  role?: string;
}

/** A layer as it is drawn. The two arrays have its row's columns, and its other layers share them. */
interface Stroke {
  track: Track;
  lane: Lane;
  style: Style;
  y: number;
  height: number;
  filled: Float32Array;
  counts: Float64Array;
}

/** The times `start` to `end` span `width` pixels from `left`. */
interface Viewport {
  start: number;
  end: number;
  left: number;
  width: number;
  /** The kHz at the top of a frequency row. */
  fastest: number;
  /** The keys of the tasks that stand out in the CPUs' rows. */
  focus: string[];
  columns: Columns;
}

interface Gesture {
  move: (event: PointerEvent, right: number, down: number) => void;
  drop?: (event: PointerEvent) => void;
  click?: (event: PointerEvent) => void;
  /** However it has ended. */
  cancel?: () => void;
}

interface Thread {
  name: string;
  pid: number;
  tid: number;
}

interface Frame {
  kind: string;
  name: string;
  matches?: boolean;
  /** The process or thread that it stands for. */
  choice?: string;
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

interface Array<T> {
  findLast(test: (item: T) => unknown): T|undefined;
}
