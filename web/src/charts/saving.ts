// A chart's data as CSV, and its picture as PNG.
import { edgeOf } from "../data/sheets";
import type { Chart, Grid } from "../data/types";
import { themeColour } from "./colours";

export type Table = (string | number | null | undefined)[][];

export interface Key {
  name: string;
  colour: string;
}

function download(name: string, content: Blob): void {
  const link = document.createElement("a");

  link.href = URL.createObjectURL(content);
  link.download = name.replace(/[^\w.-]+/g, "_");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** A spreadsheet would run a text that begins as a formula does. */
function field(value: Table[number][number]): string {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;

  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function saveCsv(name: string, table: Table): void {
  const lines = table.map((row) => `${row.map(field).join(",")}\r\n`);

  download(`${name}.csv`, new Blob(lines, { type: "text/csv" }));
}

export function tableOf(chart: Chart, grid: Grid): Table {
  const unit = chart.unit ? ` (${chart.unit})` : "";
  const columns = chart.lines.flatMap(({ name, mean, min, max }) => [
    { head: name + unit, values: mean },
    ...(min ? [{ head: `${name} min${unit}`, values: min }] : []),
    ...(max ? [{ head: `${name} max${unit}`, values: max }] : []),
  ]);
  const rows = Array.from({ length: grid.count }, (_, cell) => [
    new Date(Math.round(edgeOf(grid, cell) * 1000)).toISOString(),
    ...columns.map((column) => column.values[cell]),
  ]);

  return [["time", ...columns.map((column) => column.head)], ...rows];
}

export function savePng(
  name: string,
  picture: HTMLCanvasElement,
  titles: [string, string],
  keys: Key[],
): void {
  const ratio = devicePixelRatio;
  const [width, height] = [picture.width / ratio, picture.height / ratio];
  const columns = Math.max(1, Math.floor(width / 190));
  const canvas = document.createElement("canvas");

  canvas.width = (width + 24) * ratio;
  canvas.height = (height + 66 + 18 * Math.ceil(keys.length / columns)) * ratio;
  const pen = canvas.getContext("2d");

  if (!pen) return;
  pen.fillStyle = themeColour("card");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(ratio, ratio);
  pen.drawImage(picture, 12, 48, width, height);
  pen.fillStyle = themeColour("text");
  pen.font = "600 14px system-ui, sans-serif";
  pen.fillText(titles[0], 12, 22);
  pen.font = "12px system-ui, sans-serif";
  pen.fillText(titles[1], 12, 40, width);
  keys.forEach((key, place) => {
    const x = 24 + 190 * (place % columns);
    const y = height + 66 + 18 * Math.floor(place / columns);

    pen.fillStyle = key.colour;
    pen.fillRect(x, y - 9, 10, 10);
    pen.fillStyle = themeColour("text");
    pen.fillText(key.name, x + 15, y, 168);
  });
  canvas.toBlob((blob) => blob && download(`${name}.png`, blob));
}
