// node screenshot.mjs RECORDING PICTURE: takes a picture of the overview.
import { chromium } from "@playwright/test";
import { CHROMIUM, serve } from "./product.mjs";

const [recording, path] = process.argv.slice(2);
const { link, server } = await serve(recording);
const browser = await chromium.launch({ executablePath: CHROMIUM });
const page = await browser.newPage({ viewport: { width: 1360, height: 600 }, timezoneId: "UTC" });

await page.goto(link);
await page.waitForSelector(".findings li");
await page.waitForSelector("[data-chart=heat_cpu] canvas");
await page.screenshot({ path, fullPage: true });
await browser.close();
server.kill();
