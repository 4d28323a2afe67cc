// Phases and warnings, along the same time as the wide charts under them.
import { spanText } from "../address";
import { AXIS_WIDTH, RIGHT_MARGIN } from "../charts/axes";
import { colourOf } from "../charts/colours";
import type { Span } from "../data/types";
import { clock } from "../format";
import { linkTo, nodeShown, type Scene, useScene } from "../scene";

const MOST_BARS = 300;

interface Bar extends Span {
  text: string;
  title: string;
  link: string;
  colour: string;
}

function phasesOf(scene: Scene): Bar[] {
  const { marks } = scene.about;

  return marks.map(({ time, node, text }, place) => {
    const next = marks.find((mark, at) => at > place && mark.node === node);
    const span = { from: time, to: next?.time ?? scene.whole.to };

    return {
      ...span,
      text,
      title: `${text}, from ${clock(time, scene.isUtc)}`,
      link: linkTo(scene, { ...scene.view, span: spanText(span) }),
      colour: `${colourOf("phase", text, scene.isDark)}44`,
    };
  });
}

function warningsOf(scene: Scene): Bar[] {
  const node = nodeShown(scene);

  return (scene.diagnosis.answer?.findings ?? [])
    .filter((finding) => finding.severity !== "info" && (!node || finding.node === node))
    .flatMap(({ id, episodes, summary, severity }) =>
      episodes.map(({ start, end }) => ({
        from: start,
        to: end,
        text: "",
        title: summary,
        link: linkTo(scene, { page: "finding", finding: id, span: spanText(around(start, end)) }),
        colour: `var(--${severity})`,
      })),
    );
}

/** An episode, and some of what came before and after. */
export function around(start: number, end: number): Span {
  const margin = Math.max(1, (end - start) / 4);

  return { from: start - margin, to: end + margin };
}

function Lane({ label, bars }: { label: string; bars: Bar[] }) {
  const { from, to } = useScene().span;
  const percent = (time: number) => Math.max(0, Math.min(100, (100 * (time - from)) / (to - from)));
  const visible = bars.filter((bar) => bar.to > from && bar.from < to).slice(0, MOST_BARS);

  if (bars.length === 0) return null;
  return (
    <section class="lane" aria-label={label}>
      <span style={{ width: `${AXIS_WIDTH}px` }}>{label}</span>
      <div style={{ marginRight: `${RIGHT_MARGIN}px` }}>
        {visible.map((bar) => (
          <a
            key={`${bar.from} ${bar.link}`}
            href={bar.link}
            title={bar.title}
            aria-label={bar.title}
            tabIndex={bar.text ? 0 : -1}
            style={{
              left: `${percent(bar.from)}%`,
              width: `${percent(bar.to) - percent(bar.from)}%`,
              background: bar.colour,
            }}
          >
            {bar.text}
          </a>
        ))}
      </div>
    </section>
  );
}

export function Lanes() {
  const scene = useScene();

  return (
    <div class="card lanes">
      <Lane label="Phases" bars={phasesOf(scene)} />
      <Lane label="Warnings" bars={warningsOf(scene)} />
    </div>
  );
}
