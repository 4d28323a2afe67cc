import { useState } from "preact/hooks";

const KEY = "lapwing-theme";

/** Browsers may deny storage to a file that was opened from disk. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

/** Set at once, because charts read their colours from the style as they are drawn. */
function apply(isDark: boolean): boolean {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  return isDark;
}

export function useTheme(): [boolean, () => void] {
  const [isDark, setDark] = useState(() => {
    const chosen = storage()?.getItem(KEY);

    return apply(chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  });
  const switchTheme = () => {
    storage()?.setItem(KEY, isDark ? "light" : "dark");
    setDark(apply(!isDark));
  };

  return [isDark, switchTheme];
}
