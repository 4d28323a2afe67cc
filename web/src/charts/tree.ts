// Nodes, their users, and each user's processes by descent, with what they used.
import { amountOf, type Row, rowsOf } from "../data/processes";
import type { Roll, Span } from "../data/types";
import { counted } from "../format";

export interface Branch {
  /** The same in the next answer. */
  key: string;
  name: string;
  user?: string;
  row?: Row;
  own: number;
  total: number;
  children: Branch[];
}

export interface Tile {
  branch: Branch;
  depth: number;
  /** As shares of the whole width. */
  left: number;
  width: number;
}

const NARROWEST = 0.003;
const DEEPEST = 12;

const branchOf = (key: string, name: string, more: Partial<Branch> = {}): Branch => ({
  key,
  name,
  own: 0,
  total: 0,
  children: [],
  ...more,
});

function addUp(root: Branch): Branch {
  const all = [root];

  for (const branch of all) all.push(...branch.children);
  for (const branch of all.reverse()) {
    branch.total = branch.children.reduce((sum, child) => sum + child.total, branch.own);
    branch.children.sort((a, b) => b.total - a.total);
  }
  return root;
}

function usersOf(node: string, rows: Row[], sizeOf: (row: Row) => number): Branch[] {
  const users = new Map<string, Branch>();
  const byPid = new Map<number, Branch>();

  // In order of birth, so a pid that was used twice leads to the parent of that time.
  for (const row of rows.sort(
    ({ process: a }, { process: b }) =>
      a.start - b.start || (a.pid || Infinity) - (b.pid || Infinity),
  )) {
    const { id, pid, ppid, command, user } = row.process;
    const branch = branchOf(String(id), command, { user, row, own: sizeOf(row) });
    const owner = users.get(user) ?? branchOf(`${node} ${user}`, user || "(unknown)", { user });
    const parent = byPid.get(ppid);

    users.set(user, owner);
    (parent?.user === user ? parent : owner).children.push(branch);
    if (pid) byPid.set(pid, branch);
  }
  return [...users.values()];
}

/** Sizes are means over the span: cores, or bytes. */
export function treeOf(roll: Roll, span: Span, size: "cpu" | "memory"): Branch {
  const length = span.to - span.from;
  const sizeOf = (row: Row) => (size === "cpu" ? (row.cpuSeconds ?? 0) / length : row.meanBytes);
  const nodes = roll.nodes.map((node) => {
    const children = usersOf(node.name, rowsOf({ ...roll, nodes: [node] }, span), sizeOf);
    const own = (amountOf(node.tracks, [size], roll, span) ?? 0) / length;

    children.push(branchOf(`rest ${node.name}`, counted(node.left_out, "smaller one"), { own }));
    return branchOf(`node ${node.name}`, node.name, { children });
  });

  return addUp(
    nodes.length === 1 && nodes[0] ? nodes[0] : branchOf("", "all nodes", { children: nodes }),
  );
}

/** From the root down to the branch with this key; just the root if there is none. */
export function pathTo(root: Branch, key: string): Branch[] {
  const parents = new Map<Branch, Branch | undefined>([[root, undefined]]);

  for (const branch of parents.keys()) {
    const path: Branch[] = [];

    for (const child of branch.children) parents.set(child, branch);
    if (branch.key !== key) continue;
    for (let at: Branch | undefined = branch; at; at = parents.get(at)) path.unshift(at);
    return path;
  }
  return [root];
}

/** The last of the path fills the width, under its ancestors. */
export function tilesOf(path: Branch[]): Tile[] {
  const tiles = path.map((branch, depth) => ({ branch, depth, left: 0, width: 1 }));

  for (const tile of tiles) {
    let left = tile.left;

    if (tile.depth < path.length - 1 || tile.depth >= path.length + DEEPEST) continue;
    for (const branch of tile.branch.children) {
      const width = (tile.width * branch.total) / tile.branch.total;

      if (width >= NARROWEST) tiles.push({ branch, depth: tile.depth + 1, left, width });
      left += width;
    }
  }
  return tiles;
}
