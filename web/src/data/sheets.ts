import type { Grid, Group, Sheet, Span, Values } from "./types";

export const edgeOf = (grid: Grid, cell: number): number => grid.start + cell * grid.step;

export const isKnown = (value: number | null | undefined): value is number =>
  typeof value === "number";

/** The first cell that overlaps the span, and the one after the last. */
export function cellsWithin(grid: Grid, span: Span): [number, number] {
  const clamp = (cell: number) => Math.max(0, Math.min(grid.count, cell));

  return [
    clamp(Math.floor((span.from - grid.start) / grid.step + 1e-3)),
    clamp(Math.ceil((span.to - grid.start) / grid.step - 1e-3)),
  ];
}

export function sheetWithin(sheet: Sheet, span: Span): Sheet {
  const [first, end] = cellsWithin(sheet, span);
  const charts = sheet.charts.map((chart) => ({
    ...chart,
    lines: chart.lines.map((line) => ({
      name: line.name,
      mean: line.mean.slice(first, end),
      min: line.min?.slice(first, end),
      max: line.max?.slice(first, end),
    })),
  }));

  return { ...sheet, start: edgeOf(sheet, first), count: end - first, charts };
}

/** The stretches in which no line of the sheet has a value. */
export function gapsOf(sheet: Sheet): Span[] {
  const gaps: Span[] = [];
  const lines = sheet.charts.flatMap((chart) => (chart.id.startsWith("heat_") ? [] : chart.lines));
  let open: Span | undefined;

  for (let cell = 0; cell < sheet.count; cell++) {
    if (lines.some((line) => isKnown(line.mean[cell]))) {
      open = undefined;
    } else if (open) {
      open.to = edgeOf(sheet, cell + 1);
    } else {
      open = { from: edgeOf(sheet, cell), to: edgeOf(sheet, cell + 1) };
      gaps.push(open);
    }
  }
  return gaps;
}

export function meanOf(values: Values): number | null {
  const known = values.filter(isKnown);

  return known.length ? known.reduce((sum, value) => sum + value) / known.length : null;
}

export function groupsOf(usage: Sheet): Group[] {
  const groups = new Map<string, Group>();

  for (const chart of usage.charts) {
    for (const { name, mean } of chart.lines) {
      const known = mean.filter(isKnown);
      const group = groups.get(name) ?? { name };

      group[chart.id.endsWith("cpu") ? "cpu" : "memory"] = {
        average: meanOf(known),
        max: known.length ? Math.max(...known) : null,
        last: [null, null, null, ...known].slice(-3),
      };
      groups.set(name, group);
    }
  }
  return [...groups.values()];
}
