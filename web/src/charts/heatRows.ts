// Which line each row of pixels shows. Among many, the odd ones come first, with room for a name.
import { isKnown } from "../data/sheets";
import type { Chart } from "../data/types";
import { limitsOf } from "./axes";

const MOST_NAMED = 24;
const MOST_ODD = 5;
const NAMED_ROW = 16;
const CROWD_HEIGHT = 220;
const MOST_FOR_A_MEDIAN = 101;

export interface HeatRows {
  top: number;
  /** For each row of pixels, the place of its line; -1 for none. */
  rows: number[];
  labels: { text: string; y: number }[];
  odd: number[];
}

const medianOf = (values: number[]) => Float64Array.from(values).sort()[values.length >> 1] ?? -1;

function topOf(chart: Chart): number {
  let most = 0;

  // In a crowd, contrast matters more than a scale that is the same in every recording.
  if (/^(heat_cpu|heat_memory|cores)$/.test(chart.id) && chart.lines.length <= MOST_NAMED)
    return 100;
  for (const line of chart.lines) for (const value of line.mean) most = Math.max(most, value ?? 0);
  return limitsOf(0, chart.unit === "%" ? Math.max(most, 10) : most, chart.unit, false)[1];
}

/** The root mean square of its distance from the median. A gap counts as half the scale. */
function oddnessOf({ lines }: Chart, top: number): number[] {
  const some = lines.filter(
    (_, place) => place % Math.ceil(lines.length / MOST_FOR_A_MEDIAN) === 0,
  );
  const medians = (lines[0]?.mean ?? []).map((_, cell) =>
    medianOf(some.map((line) => line.mean[cell]).filter(isKnown)),
  );

  return lines.map(({ mean }) => {
    let sum = 0;

    // Nodes begin and end at different moments, so the outer steps say nothing.
    for (let cell = 2; cell < medians.length - 2; cell++) {
      const median = medians[cell] ?? -1;

      if (median >= 0) sum += ((mean[cell] ?? median + top / 2) - median) ** 2;
    }
    return Math.sqrt(sum / medians.length) / top;
  });
}

export function heatRowsOf(chart: Chart): HeatRows {
  const count = chart.lines.length;
  const layout: HeatRows = { top: topOf(chart), rows: [], labels: [], odd: [] };
  const { rows, labels } = layout;
  const nameOf = (place: number) => chart.lines[place]?.name ?? "";
  const addNamed = (place: number, height: number) => {
    labels.push({ text: nameOf(place), y: rows.length + height / 2 });
    rows.push(...new Array(height - 1).fill(place), -1);
  };

  if (count <= MOST_NAMED) {
    const height = Math.max(NAMED_ROW, Math.min(40, Math.floor(120 / count)));

    for (let place = 0; place < count; place++) addNamed(place, height);
    return layout;
  }
  const oddness = oddnessOf(chart, layout.top);
  const oddestFirst = (a: number, b: number) => (oddness[b] ?? 0) - (oddness[a] ?? 0);
  const threshold = 2 * medianOf(oddness) + 0.02;

  layout.odd = [...oddness.keys()]
    .filter((place) => (oddness[place] ?? 0) > threshold)
    .sort(oddestFirst)
    .slice(0, MOST_ODD);
  for (const place of layout.odd) addNamed(place, NAMED_ROW);
  if (rows.length > 0) rows.push(...new Array(10).fill(-1));
  for (let y = 0; y < CROWD_HEIGHT; y++) {
    const first = Math.floor((y * count) / CROWD_HEIGHT);
    const sharing = Math.max(1, Math.floor(((y + 1) * count) / CROWD_HEIGHT) - first);
    const place = Array.from({ length: sharing }, (_, i) => first + i).sort(oddestFirst)[0] ?? -1;

    if (y % 30 === 5) labels.push({ text: nameOf(first), y: rows.length });
    rows.push(place);
  }
  return layout;
}
