// Starts real dashboards and campaigns, and checks each page that a test looks at.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const program = process.env["FPCTL"] ?? "fpctl";
const children: ChildProcess[] = [];

/** A folder in which fpctl runs. */
export class Workspace {
  readonly folder: string;

  constructor(name: string) {
    this.folder = join(process.env["SCRATCH"] ?? "", name);
    mkdirSync(this.folder, { recursive: true });
  }

  write(name: string, content: string): void {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), content);
  }

  run(...words: string[]): void {
    execFileSync(program, words, { cwd: this.folder, stdio: "pipe" });
  }

  start(words: string[], variables: Record<string, string> = {}): ChildProcess {
    const child = spawn(program, words, { cwd: this.folder, env: { ...process.env, ...variables }, stdio: ["ignore", "pipe", "inherit"] });
    children.push(child);
    return child;
  }

  /** The server's process, and the address that it prints. */
  async serve(port = "0", variables: Record<string, string> = {}): Promise<[ChildProcess, URL]> {
    const server = this.start(["dashboard", ".", "--port", port], variables);
    const [line] = await once(server.stdout!, "data");
    return [server, new URL(String(line).trim().split(" ").at(-1) ?? "")];
  }
}

export async function end(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null) {
    child.kill();
    await once(child, "exit");
  }
}

export async function endAll(): Promise<void> {
  await Promise.all(children.splice(0).map(end));
}

/** The list gets each error that the page's console shows. */
export function consoleErrors(page: Page): string[] {
  const errors: string[] = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  return errors;
}

/** Checks the present page in light on a desktop, and in dark on a phone. SCREENSHOTS names a folder for pictures. */
export async function inspect(page: Page, name: string): Promise<void> {
  for (const [colorScheme, width] of [["dark", 375], ["light", 1280]] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] }).analyze();
    const serious = violations.filter((it) => it.impact === "serious" || it.impact === "critical");
    expect(serious.map((it) => `${name}, ${colorScheme}: ${it.id} at ${it.nodes[0]?.html}`)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), `the width of ${name}`).toBeLessThanOrEqual(width);
    if (process.env["SCREENSHOTS"]) {
      await page.screenshot({ path: join(process.env["SCREENSHOTS"], `${name}-${colorScheme}.png`), fullPage: true });
    }
  }
}

export async function follow(page: Page, name: string | RegExp, within = "body"): Promise<void> {
  await page.locator(within).getByRole("link", { name, exact: true }).first().click();
  await page.waitForLoadState();
}
