// The frame around a chart: its title, and the buttons that save it.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { spanInWords, zoneName } from "../format";
import { nodeShown, useScene } from "../scene";
import { type Key, saveCsv, savePng, type Table } from "./saving";

interface CardProps {
  id: string;
  title: string;
  /** Beside the title. */
  aside?: ComponentChildren;
  table: () => Table;
  keys: Key[];
  /** For a chart that is not on a canvas already. */
  picture?: () => HTMLCanvasElement;
  children: ComponentChildren;
}

export function Card({ id, title, aside, table, keys, picture, children }: CardProps) {
  const scene = useScene();
  const frame = useRef<HTMLElement>(null);
  const subject = nodeShown(scene) ?? "all nodes";
  const saveImage = () => {
    const canvas = picture?.() ?? frame.current?.querySelector("canvas");
    const when = `${spanInWords(scene.span, scene.isUtc)} ${zoneName(scene.span.from, scene.isUtc)}`;

    if (canvas) savePng(`${subject}-${id}`, canvas, [title, `${subject}, ${when}`], keys);
  };

  return (
    <figure class="card" data-chart={id} aria-label={title} ref={frame}>
      <figcaption>
        <h3>{title}</h3>
        <div class="aside">{aside}</div>
        <button
          type="button"
          title="Save the data"
          onClick={() => saveCsv(`${subject}-${id}`, table())}
        >
          CSV
        </button>
        <button type="button" title="Save the picture" onClick={saveImage}>
          PNG
        </button>
      </figcaption>
      {children}
    </figure>
  );
}
