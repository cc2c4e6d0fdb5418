// Times each page of a campaign in Chromium, and then what an open page costs.
// Usage: node bench.js FPCTL CAMPAIGN

import { chromium } from "@playwright/test";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import process from "node:process";
import { setTimeout } from "node:timers/promises";

const WATCH_SEC = 60;
const [fpctl = "fpctl", folder = "."] = process.argv.slice(2);

/** The seconds of CPU that a process and its descendants have used. @param {number | string} pid @returns {number} */
function cpu(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /, "").split(" ");
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" "));
  return children.filter(Boolean).reduce((sum, child) => sum + cpu(child), (Number(fields[11]) + Number(fields[12])) / 100);
}

const server = spawn(fpctl, ["dashboard", folder, "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
const address = String((await once(server.stdout, "data"))[0]).trim().split(" ").at(-1) ?? "";
const browser = await chromium.launchServer({ host: "127.0.0.1", executablePath: execFileSync("sh", ["-c", "command -v chromium"]).toString().trim() });
const page = await (await chromium.connect(browser.wsEndpoint())).newPage();

/** Loads a page for the first and the second time. @param {string} path */
async function time(path) {
  const seconds = [];
  for (let round = 0; round < 2; round++) {
    await page.goto("about:blank");
    const began = performance.now();
    const response = await page.goto(new URL(path, address).href);
    if (!response?.ok()) throw new Error(`${path} failed`);
    seconds.push(((performance.now() - began) / 1000).toFixed(2));
  }
  console.log(`${seconds.join(" s, then ")} s: ${await page.title()} (${new URL(page.url()).search.slice(0, 30)})`);
}

/** @param {string} selector */
async function link(selector) {
  return (await page.locator(selector).first().getAttribute("href")) ?? "";
}

try {
  await time(address);
  const run = await link(".run h2 a");
  await time("/bugs");
  await time(await link("tbody a"));
  for (const tab of ["", "?instance=fuzzer07", "/finds", "/planning", "/logs", "/details", "/coverage", "/coverage?view=functions", "/coverage?view=files"]) await time(run + tab);
  await time(await link("tbody a"));
  await time(`/compare?a=${run.split("/").at(-1)}&b=${run.split("/").at(-1)}`);
  for (const path of ["/", run]) {
    await page.goto(new URL(path, address).href);
    await setTimeout(5000);
    const pids = [server.pid ?? 0, browser.process().pid ?? 0];
    const before = pids.map(cpu);
    await setTimeout(WATCH_SEC * 1000);
    const [ours, theirs] = pids.map((pid, at) => ((100 * (cpu(pid) - (before[at] ?? 0))) / WATCH_SEC).toFixed(2));
    console.log(`${await page.title()}, left open: the server takes ${ours} % of a core, and Chromium ${theirs} %`);
  }
  console.log(readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM.*/)?.[0]);
} finally {
  server.kill();
  await browser.close();
}
