// node timing.mjs RECORDING: prints, as JSON, the seconds that the page takes to show it.
import { chromium } from "@playwright/test";
import { CHROMIUM, serve } from "./product.mjs";

const RUNS = 5;

/** In the page: does something, and waits until every answer is drawn and a frame has been made. */
async function untilDrawn({ key, sign }) {
  const began = performance.now();
  const address = location.hash;
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const isDrawn = () =>
    document.querySelector(sign) && !document.querySelector('[aria-busy="true"]');

  if (key) {
    const moved = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));

    dispatchEvent(new KeyboardEvent("keydown", { key }));
    if (location.hash === address) throw new Error(`the key ${key} did nothing`);
    await moved;
    await new Promise((resolve) => setTimeout(resolve));
  }
  while (!isDrawn()) await new Promise((resolve) => setTimeout(resolve, 4));
  await frame();
  return (performance.now() - began) / 1000;
}

async function timeOnce(browser, recording, isThorough) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  const time = (key, chart) =>
    page.evaluate(untilDrawn, { key, sign: `[data-chart=${chart}] canvas` });
  const began = performance.now();
  const { link, server } = await serve(recording);
  const seconds = {};

  try {
    await page.goto(link, { waitUntil: "commit" });
    await time("", "heat_cpu");
    seconds.first_view = (performance.now() - began) / 1000;
    seconds.zoom = await time("+", "heat_cpu");
    await time("0", "heat_cpu");
    seconds.node_view = await time("n", "pressure");
    seconds.node_zoom = await time("+", "pressure");
    if (isThorough) {
      await time("0", "pressure");
      await time("o", "heat_cpu");
      await page.waitForSelector(".verdict, .findings li", { timeout: 600_000 });
      seconds.findings = (performance.now() - began) / 1000;
      seconds.who_view = await time("w", "user_cpu");
    }
  } finally {
    server.kill();
    await page.close();
  }
  return seconds;
}

const browser = await chromium.launch({ executablePath: CHROMIUM });
const runs = [];

for (let run = 1; run <= RUNS; run++)
  runs.push(await timeOnce(browser, process.argv[2], run === RUNS));
await browser.close();
console.log(JSON.stringify(runs));
