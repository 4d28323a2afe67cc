import { Charts } from "../charts/Charts";
import { colourIfDrawn } from "../charts/colours";
import { Icicle } from "../charts/Icicle";
import type { Group, Usage } from "../data/types";
import { amount, seconds } from "../format";
import { Awaited } from "../parts/Awaited";
import { Choice } from "../parts/Choice";
import { Lanes } from "../parts/Lanes";
import { NodeChooser } from "../parts/NodeChooser";
import { type Column, Table } from "../parts/Table";
import { listProcesses, nodeShown, useScene, useShown } from "../scene";

function rangeColumns(quantity: "cpu" | "memory", name: string, unit: string): Column<Group>[] {
  const brief = (value: number | null) =>
    unit === "B" || value === null ? amount(value, unit) : value.toFixed(2);

  return [
    { title: `${name} average`, unit, value: (group) => group[quantity]?.average },
    { title: `${name} maximum`, unit, value: (group) => group[quantity]?.max },
    {
      title: `${name}, last three`,
      unit,
      value: (group) => group[quantity]?.last.at(-1),
      show: (group) => group[quantity]?.last.map(brief).join(" · ") ?? "–",
    },
  ];
}

function Groups({ usage, by }: { usage: Usage; by: string }) {
  const { isDark } = useScene();
  const name: Column<Group> = {
    title: by === "user" ? "User" : "Command",
    value: (group) => group.name,
    show: (group) => (
      <>
        <i class="swatch" style={{ background: colourIfDrawn(by, group.name, isDark) }} />
        {group.name}
      </>
    ),
  };

  if (usage.charts.length === 0) return <p class="empty">No process was recorded in this span.</p>;
  return (
    <>
      <Charts sheet={usage} height={170} isColumn />
      <div class="card">
        <Table
          label={`By ${by}`}
          columns={[
            name,
            ...rangeColumns("cpu", "CPU", "cores"),
            ...rangeColumns("memory", "Memory", "B"),
          ]}
          rows={usage.groups}
          keyOf={(group) => group.name}
          sortedBy="CPU average"
          firstRows={8}
        />
        <p class="note">
          Memory is resident size, so shared pages count once for each process.
          {usage.coarse &&
            " This span is long, so most of it is drawn from means over minutes; zoom in for every sample."}
          {usage.fromSteps &&
            ` These figures are from the charts' steps of ${seconds(usage.step)}.`}
        </p>
      </div>
    </>
  );
}

export function Who() {
  const scene = useScene();
  const node = nodeShown(scene);
  const by = scene.view.by === "command" ? "command" : "user";
  const usage = useShown("usage", { node, by, cells: 480 });
  const roll = useShown("processes", { node, cells: 1 });

  return (
    <>
      <div class="card bar">
        <NodeChooser offersAll />
        <Choice name="by" label="Grouped by" options={{ user: "By user", command: "By command" }} />
        <button type="button" onClick={() => listProcesses(scene, scene.span, node)}>
          List the processes
        </button>
      </div>
      <Lanes />
      <Awaited asked={usage}>{(answer) => <Groups usage={answer} by={by} />}</Awaited>
      <Awaited asked={roll}>{(answer) => <Icicle roll={answer} />}</Awaited>
    </>
  );
}
