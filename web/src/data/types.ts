// What the routes answer. Times are Unix seconds, and null is unknown.

export interface Span {
  from: number;
  to: number;
}

export interface Grid {
  start: number;
  step: number;
  count: number;
}

export type Values = (number | null)[];

export interface Line {
  name: string;
  mean: Values;
  min?: Values;
  max?: Values;
}

export interface Chart {
  id: string;
  title: string;
  section: string;
  unit: string;
  style: "lines" | "stacked" | "heat";
  fitted: boolean;
  left_out: number;
  lines: Line[];
}

export interface Sheet extends Grid {
  charts: Chart[];
}

export interface Range {
  average: number | null;
  max: number | null;
  last: Values;
}

export interface Group {
  name: string;
  cpu?: Range;
  memory?: Range;
}

export interface Usage extends Sheet {
  coarse: boolean;
  groups: Group[];
  /** The groups were worked out from the charts' steps, and not from the samples. */
  fromSteps?: boolean;
}

export type TrackName =
  "cpu" | "wait" | "blocked" | "read" | "written" | "received" | "sent" | "memory";

/** Each is pairs of a number of steps and their value. */
export type Tracks = Partial<Record<TrackName, number[]>>;

export interface Process {
  id: number;
  pid: number;
  ppid: number;
  user: string;
  command: string;
  cmdline: string;
  cgroup: string;
  job: string;
  start: number;
  end?: number;
  exit_code?: number;
  threads: number;
  peak_bytes: number;
  tracks: Tracks;
}

export interface Roll extends Grid {
  coarse: boolean;
  nodes: { name: string; left_out: number; tracks: Tracks; processes: Process[] }[];
}

export interface NodeFacts {
  name: string;
  cpus: number | null;
  memory_bytes: number | null;
  kernel: string;
  cpu_model: string;
  scope: string;
  gaps: { start: number; end: number; reason: string }[];
}

export interface About {
  title: string;
  /** Whose processes alone are shown; empty for everyone's. */
  user: string;
  start: number;
  end: number;
  interval: number;
  finished: boolean;
  live: boolean;
  damaged: boolean;
  nodes: NodeFacts[];
  marks: { time: number; node: string; text: string }[];
}

export interface Party {
  command: string;
  pid: number;
  user: string | null;
  node?: string;
  lost_seconds?: number;
}

export interface Finding {
  id: string;
  kind: string;
  resource: string;
  severity: "info" | "warning" | "critical";
  node: string;
  start: number;
  end: number;
  episodes: { start: number; end: number }[];
  culprit: Party | null;
  victims: Party[];
  summary: string;
  evidence: string[];
  advice: string | null;
  just_busy: boolean;
  proof: Span & { recipe: string };
}

export interface Diagnosis {
  findings: Finding[];
  blind_spots: string[];
  verdict: string | null;
  /** The recording had ended, so these will not change. */
  final: boolean;
  /** Seconds ahead of UTC, of the times that its sentences name. */
  zone_offset: number;
}

export interface Answers {
  about: About;
  findings: Diagnosis;
  overview: Sheet;
  dashboard: Sheet;
  proof: Sheet;
  usage: Usage;
  processes: Roll;
}

export type Route = keyof Answers;
export type Query = Record<string, string | number | undefined>;

export interface Source {
  isReport: boolean;
  ask<R extends Route>(route: R, query: Query): Promise<Answers[R]>;
}
