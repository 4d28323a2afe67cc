import { Charts } from "../charts/Charts";
import type { NodeFacts, Sheet } from "../data/types";
import { amount, counted, seconds, spanInWords } from "../format";
import { Awaited } from "../parts/Awaited";
import { FindingList } from "../parts/Findings";
import { Lanes } from "../parts/Lanes";
import { NodeChooser } from "../parts/NodeChooser";
import { nodeShown, useScene, useShown } from "../scene";

const SECTIONS = ["CPU", "Memory", "Disk", "Network", "Containers and VMs", "Power and GPUs"];
const MOST_GAPS = 5;

const describe = (node: NodeFacts) =>
  [
    node.cpus && counted(node.cpus, "core"),
    node.memory_bytes && amount(node.memory_bytes, "B"),
    node.cpu_model,
    node.kernel && `Linux ${node.kernel}`,
    node.scope === "container" && "a container",
  ]
    .filter(Boolean)
    .join(" · ");

function Dashboard({ sheet }: { sheet: Sheet }) {
  const present = new Set(sheet.charts.map((chart) => chart.section));
  const absent = SECTIONS.filter((section) => !present.has(section));

  if (present.size === 0) return <p class="empty">This node has no sample in this span.</p>;
  return (
    <>
      {[...new Set([...SECTIONS, ...present])]
        .filter((section) => present.has(section))
        .map((section) => (
          <section key={section} aria-label={section}>
            <h2 class="section">{section}</h2>
            <Charts sheet={sheet} charts={sheet.charts.filter((c) => c.section === section)} />
          </section>
        ))}
      <p class="note">
        Steps are {seconds(sheet.step)}.{" "}
        {absent.length > 0 && `Nothing was recorded here under: ${absent.join(", ")}.`}
      </p>
    </>
  );
}

export function NodePage() {
  const scene = useScene();
  const name = nodeShown(scene);
  const node = scene.about.nodes.find((each) => each.name === name);
  const asked = useShown("dashboard", { node: name, cells: 480 });
  const findings = scene.diagnosis.answer?.findings.filter((f) => f.node === name && !f.just_busy);
  const gaps = node?.gaps.filter((gap) => gap.end > scene.span.from && gap.start < scene.span.to);

  return (
    <>
      <section class="card" aria-label="The node">
        <div class="bar">
          <NodeChooser />
          <span class="faint">{node && describe(node)}</span>
        </div>
        <FindingList findings={findings ?? []} />
        {gaps?.slice(0, MOST_GAPS).map(({ start, end, reason }) => (
          <p class="note" key={start}>
            Not recorded from {spanInWords({ from: start, to: end }, scene.isUtc)}: {reason}
          </p>
        ))}
      </section>
      <Lanes />
      <Awaited asked={asked}>{(sheet) => <Dashboard sheet={sheet} />}</Awaited>
    </>
  );
}
