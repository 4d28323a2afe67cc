// Numbers and times as people read them.
import type { Span } from "./data/types";

const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];
const DECIMAL = ["", "k", "M", "G", "T", "P"];

const rounded = (value: number, digits: number) =>
  String(Number(value.toPrecision(Math.abs(value) >= 1000 ? Math.max(digits, 4) : digits)));

function scaled(value: number, base: number, prefixes: string[]): [number, string] {
  const power = Math.floor(Math.log(Math.max(Math.abs(value), 1)) / Math.log(base) + 1e-12);
  const used = Math.min(power, prefixes.length - 1);

  return [value / base ** used, prefixes[used] ?? ""];
}

/** True for units that are too long to follow every number on an axis. */
export const isWord = (unit: string): boolean => !/^(%|B|B\/s|s|W|\/s|)$/.test(unit);

export function seconds(value: number, digits = 3): string {
  if (value === 0) return "0 s";
  if (value < 1e-3) return `${rounded(value * 1e6, digits)} µs`;
  if (value < 1) return `${rounded(value * 1e3, digits)} ms`;
  if (value < 120) return `${rounded(value, digits)} s`;
  if (value < 7200) return `${rounded(value / 60, digits)} min`;
  return value < 172800 ? `${rounded(value / 3600, digits)} h` : `${rounded(value / 86400, 3)} d`;
}

export function amount(value: number | null | undefined, unit: string, digits = 3): string {
  if (value === null || value === undefined) return "–";
  if (unit === "s") return seconds(value, digits);
  if (unit.startsWith("B")) {
    const [number, prefix] = scaled(Math.round(value), 1024, BINARY);

    return `${rounded(number, digits)} ${prefix}${unit}`;
  }
  const isFine = digits <= 3 && isWord(unit) === (unit !== "%") && unit !== "";
  const [number, prefix] = scaled(isFine ? Number(value.toFixed(3)) : value, 1000, DECIMAL);

  return `${rounded(number, digits)}${prefix}${/^(%|\/|$)/.test(unit) ? "" : " "}${unit}`;
}

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Seconds to add to UTC. */
export const offsetAt = (time: number, isUtc: boolean): number =>
  isUtc ? 0 : -60 * new Date(time * 1000).getTimezoneOffset();

const stamp = (time: number, isUtc: boolean) =>
  new Date(Math.round((time + offsetAt(time, isUtc)) * 1000)).toISOString();

export const date = (time: number, isUtc: boolean): string => stamp(time, isUtc).slice(0, 10);

/** As precise as is needed for moments that are `step` apart. */
export const clock = (time: number, isUtc: boolean, step = 1): string =>
  stamp(time, isUtc).slice(11, step < 1 ? 23 : step < 60 ? 19 : 16);

export function spanInWords({ from, to }: Span, isUtc: boolean): string {
  const step = to - from < 10 ? 0.1 : 1;
  const day = date(to, isUtc) === date(from, isUtc) ? "" : `${date(to, isUtc)} `;

  return `${date(from, isUtc)} ${clock(from, isUtc, step)} to ${day}${clock(to, isUtc, step)}`;
}

export function nameOfOffset(offset: number): string {
  return offset === 0 ? "UTC" : `UTC${offset < 0 ? "−" : "+"}${clock(Math.abs(offset), true, 60)}`;
}

export const zoneName = (time: number, isUtc: boolean): string =>
  nameOfOffset(offsetAt(time, isUtc));
