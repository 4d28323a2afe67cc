// The built program and Debian's browser, for the tests and the tools.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = process.env.LAPWING_BUILD ?? `${REPOSITORY}build`;
export const LAPWING = `${BUILD}/lapwing`;
export const CHROMIUM = "/usr/bin/chromium";

/** Starts `lapwing view`, and gives its link and its process. */
export function serve(...options) {
  const server = spawn(LAPWING, ["view", ...options]);
  let said = "";

  server.stderr.on("data", (text) => {
    said += text;
  });
  return new Promise((resolve, reject) => {
    server.stdout.once("data", (line) => resolve({ link: String(line).trim(), server }));
    server.once("close", () => reject(new Error(said)));
  });
}
