// A row for each node or core, shaded by its value.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { edgeOf, isKnown } from "../data/sheets";
import type { Chart, Grid } from "../data/types";
import { amount, clock } from "../format";
import { linkTo, nodeShown, useScene } from "../scene";
import { AXIS_WIDTH } from "./axes";
import { Card } from "./Card";
import { heatShades, heatStops, themeColour } from "./colours";
import { type HeatRows, heatRowsOf } from "./heatRows";
import type { ChartProps } from "./LineChart";
import { Plot } from "./Plot";
import { tableOf } from "./saving";

/** Above and below the rows: the margin and the time axis. */
const FRAME_HEIGHT = 32;

function pictureOf(chart: Chart, grid: Grid, layout: HeatRows, isDark: boolean): HTMLCanvasElement {
  const canvas = document.createElement("canvas");
  const image = new ImageData(Math.max(grid.count, 1), Math.max(layout.rows.length, 1));
  const pixels = new Uint32Array(image.data.buffer);
  const shades = heatShades(isDark);

  layout.rows.forEach((place, y) => {
    chart.lines[place]?.mean.forEach((value, x) => {
      if (isKnown(value))
        pixels[y * image.width + x] =
          shades[Math.max(0, Math.min(255, Math.round((255 * value) / layout.top)))] ?? 0;
    });
  });
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

function paint(plot: uPlot, picture: HTMLCanvasElement, grid: Grid, layout: HeatRows): void {
  const { ctx: pen, bbox } = plot;
  const ratio = uPlot.pxRatio;
  const from = plot.valToPos(grid.start, "x", true);
  const to = plot.valToPos(edgeOf(grid, grid.count), "x", true);

  pen.fillStyle = themeColour("text");
  pen.font = `${11 * ratio}px system-ui, sans-serif`;
  pen.textAlign = "right";
  pen.textBaseline = "middle";
  for (const { text, y } of layout.labels) {
    const short = text.length > 14 ? `${text.slice(0, 5)}…${text.slice(-8)}` : text;

    pen.fillText(short, bbox.left - 6 * ratio, bbox.top + y * ratio, (AXIS_WIDTH - 8) * ratio);
  }
  pen.beginPath();
  pen.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  pen.clip();
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, from, bbox.top, to - from, bbox.height);
  pen.fillStyle = themeColour("card");
  layout.rows.forEach((place, y) => {
    if (place < 0) pen.fillRect(bbox.left, bbox.top + y * ratio, bbox.width, ratio);
  });
}

export function HeatChart({ chart, grid, chooser }: ChartProps & { chooser?: ComponentChildren }) {
  const scene = useScene();
  const [cursor, setCursor] = useState<{ time?: number; top?: number }>({});
  const layout = useMemo(() => heatRowsOf(chart), [chart]);
  const { picture, data } = useMemo(
    () => ({
      picture: pictureOf(chart, grid, layout, scene.isDark),
      data: [
        [grid.start, edgeOf(grid, grid.count)],
        [0, 1],
      ] as uPlot.AlignedData,
    }),
    [chart, grid, layout, scene.isDark],
  );
  const isOfNodes = chart.id.startsWith("heat_");
  const lineAt = (top: number) => chart.lines[layout.rows[Math.floor(top)] ?? -1];
  const linkToNode = (node?: string) => linkTo(scene, { page: "node", node });
  const stops = heatStops(scene.isDark);
  const reading = () => {
    const { time, top } = cursor;
    const line = top === undefined ? undefined : lineAt(top);

    if (time === undefined || !line) return "";
    const value = line.mean[Math.floor((time - grid.start) / grid.step)];
    const gaps = scene.about.nodes.find((node) => node.name === line.name)?.gaps;
    const reason = gaps?.find((gap) => gap.start < time && time < gap.end)?.reason;
    const text = isKnown(value) ? amount(value, chart.unit) : (reason ?? "not recorded");

    return `${line.name} at ${clock(time, scene.isUtc, Math.min(grid.step, 1))}: ${text}`;
  };

  return (
    <Card
      id={chart.id}
      title={isOfNodes ? `${chart.title}, by node` : chart.title}
      aside={
        <>
          <output>{reading()}</output>
          {chooser}
        </>
      }
      table={() => tableOf(chart, grid)}
      keys={stops.map((colour, i) => ({
        colour,
        name: amount((layout.top * i) / (stops.length - 1), chart.unit),
      }))}
    >
      <Plot
        height={layout.rows.length + FRAME_HEIGHT}
        shape="heat"
        series={[{ paths: () => null, points: { show: false } }]}
        axis={{ size: AXIS_WIDTH, splits: () => [] }}
        limits={[0, 1]}
        data={data}
        gaps={[scene.span]}
        paint={(plot) => paint(plot, picture, grid, layout)}
        nodeAt={(top) => (isOfNodes ? lineAt(top)?.name : nodeShown(scene))}
        onCursor={(time, top) => setCursor({ time, top })}
        onClick={(top) =>
          isOfNodes && lineAt(top) && location.assign(linkToNode(lineAt(top)?.name))
        }
      />
      <div class="scale">
        {amount(0, chart.unit)}
        <i style={{ background: `linear-gradient(to right, ${stops})` }} />
        {amount(layout.top, chart.unit)}
        <i class="hatched" />
        not recorded
        {isOfNodes && layout.odd.length > 0 && (
          <span class="odd">
            Unlike the rest, and shown on top:
            {layout.odd.map((place) => (
              <a key={place} href={linkToNode(chart.lines[place]?.name)}>
                {chart.lines[place]?.name}
              </a>
            ))}
          </span>
        )}
      </div>
    </Card>
  );
}
