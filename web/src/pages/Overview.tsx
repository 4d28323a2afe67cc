import { Charts } from "../charts/Charts";
import { HeatChart } from "../charts/HeatChart";
import { isKnown } from "../data/sheets";
import type { Chart, Sheet } from "../data/types";
import { Awaited } from "../parts/Awaited";
import { Findings } from "../parts/Findings";
import { Lanes } from "../parts/Lanes";
import { linkTo, useScene, useShown } from "../scene";

const HEATS: Record<string, string> = {
  cpu: "CPU",
  cpu_wait: "Waiting for a CPU",
  memory: "Memory",
  memory_wait: "Waiting for memory",
  disk: "Disk",
  io_wait: "Waiting for I/O",
  network: "Network",
  running: "Running processes",
};

const hasValues = (chart: Chart) => chart.lines.some((line) => line.mean.some(isKnown));

function Cluster({ sheet, heat }: { sheet: Sheet; heat: string }) {
  const scene = useScene();
  const maps = sheet.charts.filter((chart) => chart.style === "heat");
  const map = maps.find((chart) => chart.id === `heat_${heat}`) ?? maps[0];
  const sums = sheet.charts.filter((chart) => chart.style !== "heat" && hasValues(chart));
  const shown = sums.filter((chart) => chart.id !== "nodes" || scene.about.nodes.length > 1);
  const chooser = (
    <select
      aria-label="Metric of the heat map"
      value={heat}
      onChange={(event) => scene.go({ heat: event.currentTarget.value })}
    >
      {Object.entries(HEATS).map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );

  if (sums.every((chart) => chart.id === "nodes"))
    return (
      <p class="empty">
        This span has no sample of CPU, memory, disks or network. Any imported metrics are on{" "}
        <a href={linkTo(scene, { page: "node" })}>each node's page</a>.
      </p>
    );
  return (
    <>
      {map && <HeatChart chart={map} grid={sheet} gaps={[]} chooser={chooser} />}
      <Charts sheet={sheet} charts={shown} height={124} />
    </>
  );
}

export function Overview() {
  const { view, about } = useScene();
  const heat = Object.keys(HEATS).find((name) => name === view.heat) ?? "cpu";
  const asked = useShown("overview", { heat, cells: about.nodes.length > 200 ? 300 : 600 });

  return (
    <>
      <Findings />
      <Lanes />
      <Awaited asked={asked}>{(sheet) => <Cluster sheet={sheet} heat={heat} />}</Awaited>
    </>
  );
}
