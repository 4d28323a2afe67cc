// Lines with a band from least to most, or areas stacked on each other.
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { edgeOf, isKnown, meanOf } from "../data/sheets";
import type { Chart, Grid, Line, Span, Values } from "../data/types";
import { amount, clock, counted } from "../format";
import { nodeShown, useScene } from "../scene";
import { digitsFor, limitsOf, valueAxis } from "./axes";
import { Card } from "./Card";
import { colourOf, familyOf } from "./colours";
import { Plot } from "./Plot";
import { tableOf } from "./saving";

export interface ChartProps {
  chart: Chart;
  grid: Grid;
  gaps: Span[];
  highlights?: Span[];
  height?: number;
  isWide?: boolean;
}

const paths = uPlot.paths.stepped?.({ align: 1 });

/** A step is drawn up to the next point, so the last one needs a point after it. */
function closed(values: Values, count: number): Values {
  const points = values.length > 0 ? [...values, null] : new Array(count + 1).fill(null);
  let last = values.length - 1;

  while (last >= 0 && points[last] === null) last--;
  if (last >= 0) points[last + 1] = points[last] ?? null;
  return points;
}

function layersOf(lines: Line[], isStacked: boolean): Values[] {
  let below: Values = [];

  if (!isStacked) return lines.flatMap(({ mean, min, max }) => [max ?? [], min ?? [], mean]);
  return lines
    .map(({ mean }) => {
      const under = below;

      below = mean.map((value, cell) =>
        isKnown(value) ? value + (under[cell] ?? 0) : (under[cell] ?? null),
      );
      return below;
    })
    .reverse();
}

function extremesOf(layers: Values[]): [number, number] {
  let [low, high] = [Infinity, -Infinity];

  for (const values of layers)
    for (const value of values) {
      low = Math.min(low, value ?? low);
      high = Math.max(high, value ?? high);
    }
  return low <= high ? [low, high] : [0, 0];
}

function seriesOf(colours: string[], isStacked: boolean): uPlot.Series[] {
  const plain = { paths, points: { show: false } };
  const edge = { ...plain, width: 0 };

  if (isStacked) return colours.map((fill) => ({ ...edge, fill })).reverse();
  return colours.flatMap((stroke) => [edge, edge, { ...plain, stroke, width: 1.5 }]);
}

export function LineChart({ chart, grid, gaps, highlights, isWide, height = 150 }: ChartProps) {
  const scene = useScene();
  const [time, setTime] = useState<number>();
  const [alone, setAlone] = useState<string>();
  const isStacked = chart.style === "stacked";
  const colour = (line: Line) => colourOf(familyOf(chart), line.name, scene.isDark);
  const { drawn, data, limits, means } = useMemo(() => {
    const chosen = chart.lines.filter((line) => line.name === alone);
    const drawn = chosen.length > 0 ? chosen : chart.lines;
    const layers = layersOf(drawn, isStacked);
    const times = Array.from({ length: grid.count + 1 }, (_, cell) => edgeOf(grid, cell));

    return {
      drawn,
      data: [times, ...layers.map((values) => closed(values, grid.count))] as uPlot.AlignedData,
      limits: limitsOf(...extremesOf(layers), chart.unit, chart.fitted),
      means: chart.lines.map((line) => meanOf(line.mean)),
    };
  }, [chart, grid, alone, isStacked]);
  const colours = drawn.map(colour);
  const cell = time === undefined ? undefined : Math.floor((time - grid.start) / grid.step);
  const digits = chart.fitted ? digitsFor(limits[1], limits[1] - limits[0]) + 1 : 3;
  const reading = (line: Line, place: number) => {
    const mean = amount(cell === undefined ? means[place] : line.mean[cell], chart.unit, digits);
    const peak = amount(cell === undefined ? null : line.max?.[cell], chart.unit, digits);

    return peak === "–" || peak === mean ? mean : `${mean}, peak ${peak}`;
  };
  const hasLegendOnTop = isWide && innerWidth >= 1100 && chart.lines.length <= 4;
  const legend = (
    <div class="legend" style={{ "--columns": Math.min(chart.lines.length, 9) }}>
      {chart.lines.map((line, place) => (
        <button
          type="button"
          key={`${place} ${line.name}`}
          class={drawn.includes(line) ? "" : "hidden"}
          title={`Show ${line.name} alone, or all again`}
          onClick={() => setAlone(alone === line.name ? undefined : line.name)}
        >
          <i style={{ background: colour(line) }} />
          <span>{line.name}</span>
          <b>{reading(line, place)}</b>
        </button>
      ))}
      {chart.left_out > 0 && <small>and {counted(chart.left_out, "smaller one")}</small>}
    </div>
  );

  return (
    <Card
      id={chart.id}
      title={chart.title}
      aside={
        <>
          {hasLegendOnTop && legend}
          {time === undefined ? <i>averages</i> : clock(time, scene.isUtc, Math.min(grid.step, 1))}
        </>
      }
      table={() => tableOf(chart, grid)}
      keys={drawn.map((line) => ({ name: line.name, colour: colour(line) }))}
    >
      <Plot
        height={height}
        shape={`${chart.unit} ${colours}`}
        series={seriesOf(colours, isStacked)}
        bands={
          isStacked
            ? []
            : colours.map((each, i) => ({ series: [3 * i + 1, 3 * i + 2], fill: `${each}48` }))
        }
        axis={valueAxis(chart.unit)}
        limits={limits}
        data={data}
        gaps={gaps}
        highlights={highlights}
        nodeAt={() => nodeShown(scene)}
        onCursor={setTime}
      />
      {!hasLegendOnTop && legend}
    </Card>
  );
}
