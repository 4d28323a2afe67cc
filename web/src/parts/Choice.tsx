import type { View } from "../address";
import { useScene } from "../scene";

interface ChoiceProps {
  name: keyof View;
  label: string;
  /** By their values. The first is the default. */
  options: Record<string, string>;
}

/** A few buttons that set one part of the address. */
export function Choice({ name, label, options }: ChoiceProps) {
  const { view, go } = useScene();
  const values = Object.keys(options);
  const chosen = values.find((value) => value === view[name]) ?? values[0];

  return (
    <fieldset class="choice" aria-label={label}>
      {values.map((value) => (
        <button
          type="button"
          key={value}
          aria-pressed={value === chosen}
          onClick={() => go({ [name]: value })}
        >
          {options[value]}
        </button>
      ))}
    </fieldset>
  );
}
