// A table that sorts by any column, and shows its rows a hundred at a time.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { amount } from "../format";

const PAGE = 100;

export interface Column<T> {
  title: string;
  value: (row: T) => string | number | null | undefined;
  /** Of a column of amounts, which sorts largest first. */
  unit?: string;
  show?: (row: T) => ComponentChildren;
}

interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  keyOf: (row: T) => string | number;
  sortedBy: string;
  firstRows?: number;
}

function compare(a: string | number | null | undefined, b: typeof a): number {
  if (typeof a === "string" || typeof b === "string") return String(a).localeCompare(String(b));
  return (a ?? -1) - (b ?? -1);
}

export function Table<T>({
  label,
  columns,
  rows,
  keyOf,
  sortedBy,
  firstRows = PAGE,
}: TableProps<T>) {
  const [order, setOrder] = useState({ title: sortedBy, isReversed: false });
  const [shown, setShown] = useState(firstRows);
  const by = columns.find((column) => column.title === order.title);
  const sign = (by?.unit === undefined) === order.isReversed ? -1 : 1;
  const sorted = [...rows].sort((a, b) => sign * compare(by?.value(a), by?.value(b)));
  const content = ({ value, unit, show }: Column<T>, row: T) => {
    if (show) return show(row);
    return unit === undefined ? value(row) : amount(value(row) as number | null, unit);
  };
  const classOf = (column: Column<T>) => (column.unit === undefined ? "" : "number");

  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.title}
                class={classOf(column)}
                aria-sort={column !== by ? "none" : sign < 0 ? "descending" : "ascending"}
              >
                <button
                  type="button"
                  onClick={() =>
                    setOrder({
                      title: column.title,
                      isReversed: column === by && !order.isReversed,
                    })
                  }
                >
                  {column.title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, shown).map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {content(column, row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + PAGE)}>
          Show more of the other {rows.length - shown}
        </button>
      )}
    </div>
  );
}
