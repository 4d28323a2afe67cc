// Figures and charts of processes, from their tracks.
import { edgeOf } from "./sheets";
import type { Chart, Grid, Process, Roll, Sheet, Span, TrackName, Tracks, Values } from "./types";

/** What one process used in a span. */
export interface Row {
  node: string;
  process: Process;
  cpuSeconds: number | null;
  waitSeconds: number | null;
  meanBytes: number;
  peakBytes: number | null;
  diskBytes: number | null;
  networkBytes: number | null;
}

export function matches(node: string, p: Process, words: string): boolean {
  const text = `${node} ${p.pid} ${p.user} ${p.command} ${p.cmdline} ${p.job}`.toLowerCase();

  return words.split(/\s+/).every((word) => text.includes(word.toLowerCase()));
}

function* runsOf(track: number[], grid: Grid): Generator<Span & { value: number }> {
  for (let at = 0, cell = 0; at < track.length; at += 2) {
    const from = edgeOf(grid, cell);

    cell += track[at] ?? 0;
    yield { from, to: edgeOf(grid, cell), value: track[at + 1] ?? 0 };
  }
}

/** The named tracks times the time, over the span. */
export function amountOf(
  tracks: Tracks,
  names: TrackName[],
  grid: Grid,
  span: Span,
): number | null {
  let amount: number | null = null;

  for (const track of names.map((name) => tracks[name])) {
    if (!track) continue;
    amount ??= 0;
    for (const run of runsOf(track, grid))
      amount += run.value * Math.max(0, Math.min(run.to, span.to) - Math.max(run.from, span.from));
  }
  return amount;
}

function peakOf(p: Process, grid: Grid, span: Span): number | null {
  const coversGrid = span.from < edgeOf(grid, 1) && span.to > edgeOf(grid, grid.count - 1);
  let peak = 0;

  if (!p.tracks.memory) return null;
  for (const run of runsOf(p.tracks.memory, grid))
    if (run.to > span.from && run.from < span.to) peak = Math.max(peak, run.value);
  return coversGrid || peak === 0 ? p.peak_bytes : peak;
}

export function rowsOf(roll: Roll, span: Span): Row[] {
  return roll.nodes.flatMap((node) =>
    node.processes
      .map((process) => {
        const amount = (...names: TrackName[]) => amountOf(process.tracks, names, roll, span);

        return {
          node: node.name,
          process,
          cpuSeconds: amount("cpu"),
          waitSeconds: amount("wait"),
          meanBytes: (amount("memory") ?? 0) / (span.to - span.from),
          peakBytes: peakOf(process, roll, span),
          diskBytes: amount("read", "written"),
          networkBytes: amount("received", "sent"),
        };
      })
      .filter(
        ({ process, cpuSeconds }) =>
          cpuSeconds || (process.start < span.to && (process.end ?? Infinity) >= span.from),
      ),
  );
}

const CHARTS: [string, string, string, TrackName[]][] = [
  ["cpu", "CPU in use", "cores", ["cpu"]],
  ["waiting", "Waiting or blocked", "tasks", ["wait", "blocked"]],
  ["memory", "Resident memory", "B", ["memory"]],
  ["disk", "Disk traffic", "B/s", ["read", "written"]],
  ["network", "Network traffic", "B/s", ["received", "sent"]],
];

function valuesOf(p: Process, name: TrackName, grid: Grid, gaps: Span[]): Values {
  const values: Values = new Array(grid.count).fill(0);
  const track = p.tracks[name] ?? [];

  for (let at = 0, cell = 0; at < track.length; cell += track[at] ?? 0, at += 2)
    values.fill(track[at + 1] ?? 0, cell, cell + (track[at] ?? 0));
  const first = values.findIndex(Boolean);
  const last = values.length - 1 - [...values].reverse().findIndex(Boolean);

  return values.map((value, cell) => {
    const middle = edgeOf(grid, cell + 0.5);
    const lived = middle > p.start && middle < (p.end ?? Infinity);

    if (gaps.some((gap) => gap.from < middle && middle < gap.to)) return null;
    // It filled only a part of its first and last steps, which a level must not show as a ramp.
    if (name === "memory")
      return value && (last - first < 2 || (cell > first && cell < last)) ? value : null;
    return lived || value ? value : null;
  });
}

export function sheetOf(p: Process, grid: Grid, gaps: Span[]): Sheet {
  const charts = CHARTS.map(
    ([id, title, unit, names]): Chart => ({
      id,
      title,
      unit,
      section: "",
      style: "lines",
      fitted: id === "memory",
      left_out: 0,
      lines: names
        .filter((name) => p.tracks[name])
        .map((name) => ({ name, mean: valuesOf(p, name, grid, gaps) })),
    }),
  );

  return {
    start: grid.start,
    step: grid.step,
    count: grid.count,
    charts: charts.filter((chart) => chart.lines.length > 0),
  };
}
