import {
  linkTo,
  listProcesses,
  nodeShown,
  pan,
  pauseOrResume,
  type Scene,
  showAll,
  zoom,
  zoomToSelection,
} from "../scene";

const open = (page?: string) => (scene: Scene) =>
  location.assign(linkTo(scene, { page, node: page && nodeShown(scene) }));

/** The keys as events name them, as the help shows them, what they do, and the doing. */
export const KEYS: [string[], string, string, (scene: Scene) => void][] = [
  [["o"], "o", "Overview", open()],
  [["n"], "n", "Node", open("node")],
  [["w"], "w", "Who", open("who")],
  [["+", "="], "+", "Zoom in", (scene) => zoom(scene, 0.5)],
  [["-"], "−", "Zoom out", (scene) => zoom(scene, 2)],
  [["0"], "0", "The whole recording", showAll],
  [["ArrowLeft"], "←", "Earlier", (scene) => pan(scene, -1)],
  [["ArrowRight"], "→", "Later", (scene) => pan(scene, 1)],
  [["l"], "l", "List the processes on show", (s) => listProcesses(s, s.span, nodeShown(s))],
  [["z"], "z", "Zoom to the listed span", zoomToSelection],
  [["Escape"], "Esc", "Close the list", (scene) => listProcesses(scene, undefined)],
  [["p"], "p", "Pause or resume live data", pauseOrResume],
];

/** Undefined while someone is typing, or means the key for the browser. */
export function keyOf(event: KeyboardEvent): string | undefined {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");

  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  return isTyping && event.key !== "Escape" ? undefined : event.key;
}
