import { existsSync, writeFileSync } from "node:fs";
import {
  BURSTS,
  chart,
  dataOf,
  expect,
  LAPWING,
  LOAD,
  lapwing,
  press,
  query,
  saved,
  test,
} from "./fixtures";

test("live data streams in, and can be paused", async ({ page, view, start, file }) => {
  const recorder = start(LAPWING, "record", "-o", file("live.lap"));
  const shown = page.locator("[data-shown]");
  const samples = () =>
    query(file("live.lap"), "SELECT 1 FROM samples WHERE metric = 'node_load1'").length;

  await expect(() => expect(existsSync(file("live.lap")) && samples()).toBeGreaterThan(2)).toPass();
  await view(file("live.lap"));
  await page.getByRole("link", { name: "Who" }).click();
  await page.getByRole("button", { name: "By command" }).click();
  await expect(chart(page, "command_cpu")).toBeVisible();
  start(LOAD, "latecomer", "60", "-d", "50");
  await expect(chart(page, "command_cpu")).toContainText("latecomer");
  await page.getByRole("button", { name: "Live: pause" }).click();
  await expect(page.getByRole("button", { name: "Paused: resume" })).toBeVisible();
  const [paused, before] = [await shown.innerText(), samples()];

  await expect.poll(samples).toBeGreaterThan(before + 2);
  await expect(shown).toHaveText(paused);
  await page.keyboard.press("p");
  await expect(shown).not.toHaveText(paused);
  recorder.kill();
  await expect(page.getByRole("button", { name: /^(Live|Paused):/ })).toHaveCount(0);
});

test("the time zone is stated, the theme is kept, and charts save as pictures", async ({
  page,
  view,
}) => {
  const [{ start }] = query(BURSTS, "SELECT max(time) - 1 AS start FROM samples");
  const minute = (offset: number) => new Date(1000 * (start + offset)).toISOString().slice(11, 15);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

  await view(BURSTS);
  await expect(page.locator("[data-shown]")).toContainText(minute(5.5 * 3600));
  await page.getByRole("button", { name: "UTC+05:30" }).click();
  await expect(page.locator("[data-shown]")).toContainText(minute(0));
  const light = { background: await background(), picture: await saved(page, "cpu", "PNG") };

  await press(page, "t");
  await page.reload();
  await expect(chart(page, "cpu")).toBeVisible();
  expect(await background()).not.toBe(light.background);
  expect(light.picture.subarray(1, 4).toString()).toBe("PNG");
  expect(light.picture.equals(await saved(page, "cpu", "PNG"))).toBe(false);
  await press(page, "?");
  await expect(page.getByRole("dialog")).toContainText("Zoom in");
});

test("imported metrics are on the node's page", async ({ page, view, file }) => {
  const rows = Array.from({ length: 50 }, (_, i) => `${1700000000 + 60 * i},${1e9 + (i % 7)}\n`);

  writeFileSync(file("in.csv"), `time,queue_depth\n${rows.join("")}`);
  lapwing("import", file("in.csv"), "-o", file("in.lap"));
  await view(file("in.lap"));
  await page.getByRole("link", { name: "each node's page" }).click();
  const values = new Set((await dataOf(page, "queue_depth")).value.filter(Number.isFinite));

  expect([Math.min(...values), Math.max(...values)]).toEqual([1e9, 1e9 + 6]);
});

test("empty and broken states say what is wrong", async ({ page, view, complaints }) => {
  const server = await view(BURSTS);
  const visit = (hash: string) => page.evaluate((text) => location.assign(text), hash);

  await visit("#page=finding&finding=gone");
  await expect(page.getByText("There is no such finding")).toBeVisible();
  await visit("#page=process&node=n1&pid=999999");
  await expect(page.getByText("No process with pid 999999")).toBeVisible();
  await visit("#page=constructor&span=x-1&heat=toString&last=-4&list=9-1");
  await expect(chart(page, "heat_cpu")).toBeVisible();
  expect(complaints).toEqual([]);
  await visit("#page=process&pid=1&node=<b>x");
  await expect(page.getByRole("alert")).toHaveText("there is no node called <b>x here");
  await new Promise((resolve) => server.once("exit", resolve).kill());
  await page.getByRole("link", { name: "Overview" }).click();
  await expect(page.getByRole("alert")).toContainText("Check that `lapwing view`");
  for (const text of complaints.splice(0)) expect(text).toContain("Failed to load resource");
});
