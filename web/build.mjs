// node build.mjs OUTPUT: bundles the page into one HTML file.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const { outputFiles } = buildSync({
  entryPoints: ["src/main.tsx"],
  outdir: "unwritten",
  write: false,
  bundle: true,
  minify: true,
  target: "es2022",
  lineLimit: 500,
});
const bundled = (ending) => outputFiles.find((file) => file.path.endsWith(ending)).text;
const script = bundled(".js");
const licences = ["preact", "uplot"].map((name) =>
  readFileSync(`node_modules/${name}/LICENSE`, "utf8").replaceAll("\r", ""),
);
const parts = {
  STYLE: bundled(".css"),
  SCRIPT: script,
  HASH: createHash("sha256").update(script).digest("base64"),
  LICENCES: licences.join("\n"),
};
const page = readFileSync("src/page.html", "utf8");

writeFileSync(
  process.argv[2],
  page.replace(/@(STYLE|SCRIPT|HASH|LICENCES)@/g, (_, name) => parts[name]),
);
