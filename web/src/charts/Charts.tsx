import { useMemo } from "preact/hooks";
import { gapsOf } from "../data/sheets";
import type { Chart, Sheet, Span } from "../data/types";
import { HeatChart } from "./HeatChart";
import { LineChart } from "./LineChart";

interface ChartsProps {
  sheet: Sheet;
  /** Those of the sheet to draw; all by default. */
  charts?: Chart[];
  /** One under the other, so that their moments line up. */
  isColumn?: boolean;
  highlights?: Span[];
  height?: number;
}

export function Charts({ sheet, charts = sheet.charts, isColumn, ...rest }: ChartsProps) {
  const gaps = useMemo(() => gapsOf(sheet), [sheet]);

  return (
    <div class={isColumn ? "charts column" : "charts"}>
      {charts.map((chart) => {
        const Drawn = chart.style === "heat" ? HeatChart : LineChart;

        return (
          <Drawn
            key={chart.id}
            chart={chart}
            grid={sheet}
            gaps={gaps}
            isWide={isColumn}
            {...rest}
          />
        );
      })}
    </div>
  );
}
