import type { Chart } from "../data/types";

// Okabe and Ito's colours, and then Paul Tol's: both sets are made for colour-blind readers.
const ON_LIGHT =
  "0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 332288 999933 882255 44aa99 ddcc77 aa4499 117733 cc6677";
const ON_DARK =
  "3d9bd9 e69f00 1fb58a cc79a7 a5d8f7 e8702a 8d7fe0 b8b84a b04a7d 66ccbb eedd88 c76bb9 4a9a5c dd8899";
const PALETTES = [ON_LIGHT, ON_DARK].map((text) => text.split(" ").map((hex) => `#${hex}`));
export const GREY = "#a9afb8";

const families = new Map<string, Map<string, number>>();

/** Charts of one family draw the same kind of thing, such as users or disks. */
export function familyOf(chart: Chart): string {
  return /^(culprit|victims)$/.test(chart.id) ? "command" : (chart.id.split("_")[0] ?? "");
}

/** A name keeps its colour for as long as the page is open. */
export function colourOf(family: string, name: string, isDark: boolean): string {
  const places = families.get(family) ?? new Map<string, number>();
  const palette = PALETTES[Number(isDark)] ?? [];

  if (name === "(others)") return GREY;
  families.set(family, places);
  if (!places.has(name)) places.set(name, places.size);
  return palette[(places.get(name) ?? 0) % palette.length] ?? GREY;
}

/** Grey for a name that no chart has drawn, so that long lists do not use the colours up. */
export const colourIfDrawn = (family: string, name: string, isDark: boolean): string =>
  families.get(family)?.has(name) ? colourOf(family, name, isDark) : GREY;

export const heatStops = (isDark: boolean): string[] =>
  isDark
    ? ["#1d2a3a", "#24557f", "#4fa3c7", "#f5e98a"]
    : ["#e8f0f9", "#9ecae1", "#3182bd", "#08306b"];

/** 256 shades, each as the four bytes of a pixel. */
export function heatShades(isDark: boolean): Uint32Array {
  const stops = heatStops(isDark);
  const channel = (stop: number, at: number) =>
    Number.parseInt(stops[stop]?.slice(1 + 2 * at, 3 + 2 * at) ?? "", 16);
  const bytes = Uint8Array.from({ length: 1024 }, (_, i) => {
    const place = ((i >> 2) / 256) * (stops.length - 1);
    const [low, high] = [channel(Math.floor(place), i % 4), channel(Math.floor(place) + 1, i % 4)];

    return i % 4 === 3 ? 255 : low + (high - low) * (place % 1);
  });

  return new Uint32Array(bytes.buffer);
}

export const themeColour = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
