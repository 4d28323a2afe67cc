import { nodeShown, useScene } from "../scene";

export function NodeChooser({ offersAll }: { offersAll?: boolean }) {
  const scene = useScene();
  const { nodes } = scene.about;

  return (
    <select
      aria-label="Node"
      value={nodeShown(scene) ?? ""}
      onChange={(event) => scene.go({ node: event.currentTarget.value })}
    >
      {offersAll && nodes.length > 1 && <option value="">All nodes</option>}
      {nodes.map(({ name }) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}
