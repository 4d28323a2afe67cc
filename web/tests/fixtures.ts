import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { test as base, expect, type Page } from "@playwright/test";
import { BUILD, LAPWING, REPOSITORY, serve } from "../tools/product.mjs";

export { BUILD, expect, LAPWING };
export const LOAD = `${BUILD}/workloads/load`;
export const drill = (name: string) => `${REPOSITORY}tests/fixtures/drills/${name}.lap`;
export const BURSTS = drill("busy_100_ms-970883");
export const CLUSTER = drill("outlier-970647");

export const lapwing = (...words: string[]) =>
  execFileSync(LAPWING, words, { encoding: "utf8", stdio: "pipe" });
export const query = (recording: string, ...words: string[]) =>
  JSON.parse(lapwing("query", recording, "--format", "json", ...words));
export const firstFinding = (recording: string) =>
  JSON.parse(lapwing("why", recording, "--json")).findings[0];

interface Fixtures {
  /** A path in a folder of the test's own. */
  file: (name: string) => string;
  /** Starts a program that ends with the test. */
  start: (program: string, ...words: string[]) => ChildProcess;
  view: (...options: string[]) => Promise<ChildProcess>;
  /** Opens a recording's report from disk, with the network off. */
  report: (...options: string[]) => Promise<void>;
  /** What the browser complained of. A test that expects some takes them out. */
  complaints: string[];
}

export const test = base.extend<Fixtures>({
  complaints: [
    async ({ page }, use) => {
      const complaints: string[] = [];

      page.on("console", (message) => {
        if (message.type() === "error") complaints.push(message.text());
      });
      page.on("pageerror", (error) => complaints.push(String(error.stack)));
      page.on("dialog", (dialog) => complaints.push(`a dialog: ${dialog.message()}`));
      page.on("request", (request) => {
        if (!/^(http:\/\/127\.0\.0\.1:|file:|blob:|data:)/.test(request.url()))
          complaints.push(`a request for ${request.url()}`);
      });
      await use(complaints);
      expect(complaints).toEqual([]);
    },
    { auto: true },
  ],
  file: async ({ page: _ }, use, { outputDir }) => {
    mkdirSync(outputDir, { recursive: true });
    await use((name) => `${outputDir}/${name}`);
  },
  start: async ({ page: _ }, use) => {
    const started: ChildProcess[] = [];

    await use((program, ...words) => {
      const child = spawn(program, words, { stdio: "ignore" });

      started.push(child);
      return child;
    });
    for (const child of started) child.kill();
  },
  view: async ({ page }, use) => {
    const servers: ChildProcess[] = [];

    await use(async (...options) => {
      const { link, server } = await serve(...options);

      servers.push(server);
      await page.goto(link);
      await page.locator("header.top").waitFor();
      return server;
    });
    await page.goto("about:blank");
    for (const server of servers) server.kill();
  },
  report: async ({ page, context, file }, use) => {
    await use(async (...options) => {
      lapwing("report", "-o", file("report.html"), ...options);
      await context.setOffline(true);
      await page.goto(`file://${file("report.html")}`);
      await page.locator("header.top").waitFor();
    });
  },
});

export const chart = (page: Page, id: string) => page.locator(`[data-chart="${id}"]`);

/** Until the page has followed its address, and drawn every answer. */
export async function settled(page: Page): Promise<void> {
  await page.evaluate(
    () => new Promise((done) => setTimeout(() => requestAnimationFrame(done), 50)),
  );
  await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
}

export async function press(page: Page, key: string): Promise<void> {
  await settled(page);
  await page.keyboard.press(key);
  await settled(page);
}

/** Moves the pointer to a place on a chart, given in shares of its width and height. */
export async function point(page: Page, id: string, x: number, y = 0.5): Promise<void> {
  const area = chart(page, id).locator(".u-over");

  await area.scrollIntoViewIfNeeded();
  const box = await area.boundingBox();

  if (!box) throw new Error(`${id} is not on the screen`);
  await page.mouse.move(box.x + x * box.width, box.y + y * box.height, { steps: 3 });
}

export async function drag(page: Page, id: string, from: number, to: number): Promise<void> {
  await settled(page);
  await point(page, id, from);
  await page.mouse.down();
  await point(page, id, to);
  await page.mouse.up();
  await settled(page);
}

export async function saved(page: Page, id: string, kind: "CSV" | "PNG"): Promise<Buffer> {
  await settled(page);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    chart(page, id).getByRole("button", { name: kind }).click(),
  ]);

  return readFileSync(await download.path());
}

/** A chart's columns by their heads, with times in seconds and NaN for unknown. */
export async function dataOf(page: Page, id: string): Promise<Record<string, number[]>> {
  const lines = String(await saved(page, id, "CSV")).trim();
  const [heads, ...rows] = lines.split("\r\n").map((line) => line.split(","));
  const read = (text: string, at: number) =>
    at ? Number.parseFloat(text) : Date.parse(text) / 1000;

  return Object.fromEntries(heads.map((head, at) => [head, rows.map((row) => read(row[at], at))]));
}

export const most = (values: number[]) => Math.max(...values.filter(Number.isFinite));
