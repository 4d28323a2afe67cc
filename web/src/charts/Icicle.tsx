import { useMemo, useState } from "preact/hooks";
import type { Roll } from "../data/types";
import { amount } from "../format";
import { Choice } from "../parts/Choice";
import { linkTo, useScene } from "../scene";
import { Card } from "./Card";
import { colourIfDrawn, GREY, themeColour } from "./colours";
import { type Branch, pathTo, type Tile, tilesOf, treeOf } from "./tree";

const ROW = 24;
const PICTURE_WIDTH = 1200;

function pictureOf(
  tiles: Tile[],
  height: number,
  unit: string,
  fillOf: (branch: Branch) => string,
) {
  const canvas = document.createElement("canvas");

  [canvas.width, canvas.height] = [PICTURE_WIDTH * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");

  if (!pen) return canvas;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  for (const { branch, depth, left, width } of tiles) {
    const [x, room] = [left * PICTURE_WIDTH, width * PICTURE_WIDTH - 1];

    pen.fillStyle = fillOf(branch);
    pen.fillRect(x, depth * ROW, room, ROW - 1);
    pen.fillStyle = themeColour("text");
    pen.fillText(
      `${branch.name} ${width > 0.1 ? amount(branch.total, unit) : ""}`.slice(
        0,
        Math.max(0, (room - 8) / 7),
      ),
      x + 4,
      depth * ROW + 16,
    );
  }
  return canvas;
}

export function Icicle({ roll }: { roll: Roll }) {
  const scene = useScene();
  const [focus, setFocus] = useState("");
  const size = scene.view.size === "memory" ? "memory" : "cpu";
  const unit = size === "cpu" ? "cores" : "B";
  const { from, to } = scene.span;
  const root = useMemo(() => treeOf(roll, { from, to }, size), [roll, from, to, size]);
  const path = pathTo(root, focus);
  const tiles = tilesOf(path);
  const height = ROW * (1 + Math.max(...tiles.map((tile) => tile.depth)));
  const row = path.at(-1)?.row;
  const fillOf = ({ user }: Branch) =>
    `${user ? colourIfDrawn("user", user, scene.isDark) : GREY}66`;
  const table = () => [
    ["depth", "name", "node", "user", "pid", `itself (${unit})`, `with all below (${unit})`],
    ...tiles.map(({ branch: { name, row, user, own, total }, depth }) => [
      ...[depth, name, row?.node, user, row?.process.pid, own, total],
    ]),
  ];

  return (
    <Card
      id="icicle"
      title={`${size === "cpu" ? "CPU" : "Memory"} by node, user and process tree`}
      aside={<Choice name="size" label="Sized by" options={{ cpu: "CPU", memory: "Memory" }} />}
      table={table}
      keys={[]}
      picture={() => pictureOf(tiles, height, unit, fillOf)}
    >
      <div class="icicle" style={{ height: `${height}px` }}>
        {tiles.map(({ branch, depth, left, width }) => (
          <button
            type="button"
            key={branch.key}
            title={`${branch.row?.process.cmdline || branch.name}: ${amount(branch.total, unit)}`}
            style={{
              left: `${100 * left}%`,
              width: `${100 * width}%`,
              top: `${depth * ROW}px`,
              background: fillOf(branch),
            }}
            onClick={() => setFocus(branch.key)}
          >
            {width > 0.02 && branch.name} {width > 0.1 && <b>{amount(branch.total, unit)}</b>}
          </button>
        ))}
      </div>
      <p class="note">
        Widths are averages over the span. A click widens a part.{" "}
        {row && (
          <a
            href={linkTo(scene, {
              page: "process",
              node: row.node,
              pid: String(row.process.pid),
              id: String(row.process.id),
            })}
          >
            Open {row.process.command}
          </a>
        )}
      </p>
    </Card>
  );
}
