import { expect, type Page, test } from "@playwright/test";
import { once } from "node:events";
import { Workspace, consoleErrors, end, endAll, follow, inspect } from "./support";

const PARSER = `#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile int sum;

static void unpack(const uint8_t *data, size_t size) {
  for (size_t at = 0; at < size; at++)
    sum += data[at];
}

static void header(const uint8_t *data, size_t size) {
  uint32_t hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 16777619 ^ data[at] << 20;
  if (hash == 0x12345677)
    unpack(data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 2 && data[0] == 'H') header(data, size);
  if (size > 3 && data[0] == '!' && data[1] != '!') abort();
  return 0;
}
`;
const TOKEN = { FUZZPILOT_DASHBOARD_TOKEN: "the tests' own token" };
const RUN = ["run", "-i", "seeds", "--", "fuzz-builds/afl/parser"];
const workspace = new Workspace("campaigns");

test.describe.configure({ mode: "serial" });
test.afterEach(endAll);
test.beforeAll(() => {
  workspace.write("parser.c", PARSER);
  workspace.write("seeds/header", "Head");
  workspace.write("seeds/shout", "!!!!");
  workspace.run("build", "-p", "afl,coverage", "--", "sh", "-c", "$CC -O0 parser.c $LIB_FUZZING_ENGINE -o parser");
});

async function logIn(page: Page, address: URL): Promise<void> {
  await page.goto(address.href);
  await page.getByLabel("Token").fill(TOKEN.FUZZPILOT_DASHBOARD_TOKEN);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
}

async function act(page: Page, button: string, result: string | RegExp): Promise<void> {
  await page.getByRole("button", { name: button, exact: true }).click();
  await expect(page.locator(".job").first()).toContainText(result);
}

test("a campaign appears by itself, stops, resumes, and outlasts the server", async ({ page }) => {
  const [server, address] = await workspace.serve("0", TOKEN);
  expect(address.search).toBe("");
  await logIn(page, address);
  const errors = consoleErrors(page);
  await page.evaluate(() => (document.body.dataset["isFirstLoad"] = "yes"));
  const fuzzer = workspace.start([RUN[0]!, "-o", "first", ...RUN.slice(1)]);
  const fuzzerEnd = once(fuzzer, "exit");
  const row = page.locator("[data-run=first]");
  await expect(row).toContainText("1 instance is fuzzing");
  await expect(row.getByRole("button", { name: /Triage/ })).toBeVisible();
  await expect(page.locator("body")).toHaveAttribute("data-is-first-load", "yes");

  await follow(page, "first");
  const state = page.locator("#state .pill");
  await page.getByRole("button", { name: "Stop" }).click();
  expect((await fuzzerEnd)[0]).toBe(130);
  await expect(state).toHaveText("finished");
  await page.getByText("Resume", { exact: true }).click();
  await page.getByRole("button", { name: "Start fuzzing" }).click();
  await expect(state).toHaveText("running");
  await page.getByRole("button", { name: "Cancel: Resume" }).click();
  await expect(state).toHaveText("finished");
  await expect(page.locator(".job").first()).toContainText("cancelled");
  expect(errors).toEqual([]);

  await end(server);
  await expect(page.getByRole("alert")).toContainText("does not answer");
  const [second] = await workspace.serve(address.port, TOKEN);
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(page.locator(".job")).toHaveCount(0);
  await end(second);
  await workspace.serve(address.port);
  await expect(page.getByRole("alert")).toContainText("new token");
});

test("each action gives its result, and each page shows it", async ({ page }) => {
  workspace.write("few/a", "a");
  workspace.run("run", "-o", "second", "--time", "2s", "-i", "few", "--afl", "-G 2", "--triage", "--", "fuzz-builds/afl/parser");
  workspace.run("compare", "-o", "modes", "--time", "1s", "--repeats", "1", ...RUN.slice(1));
  await logIn(page, (await workspace.serve("0", TOKEN))[1]);
  const errors = consoleErrors(page);
  await follow(page, "first");
  await act(page, "Triage", "1 bug in");
  await act(page, "Measure coverage", "lines that ran");
  await act(page, "Minimise", "Kept");
  await page.getByText("Try a recipe", { exact: true }).click();
  await page.getByLabel("Recipe, as JSON").fill('{"name": "mine", "tokens": ["<b>"]}');
  await page.getByLabel("Time for each trial").fill("1s");
  await act(page, "Start the trial", /mine: \w+, \d+ new edge/);
  await expect(page.locator("canvas")).toHaveCount(3);
  await inspect(page, "campaign");

  await follow(page, "Coverage");
  const blocker = page.locator(".blocker").first();
  await expect(blocker.locator(".marked")).toContainText("if (hash == 0x12345677)");
  await expect(blocker.locator("pre")).toContainText(/^H/);
  await inspect(page, "blockers");
  await follow(page, "Functions");
  await expect(page.getByRole("row", { name: /unpack/ })).toContainText("never");
  await follow(page, "Files");
  await inspect(page, "files");
  await follow(page, "parser.c");
  await expect(page.locator("#L9")).toHaveClass(/missed/);
  await inspect(page, "source");
  await page.goBack();
  await expect(page.getByRole("region", { name: "Files" })).toBeVisible();
  for (const [tab, text] of [["Finds", "Finds by stage"], ["Planning", "Proposals"], ["Logs", "afl-fuzz"], ["Details", "Metadata"]] as const) {
    await follow(page, tab);
    await expect(page.getByRole("main")).toContainText(text);
    await inspect(page, tab.toLowerCase());
  }

  await follow(page, "Bugs");
  await expect(page.getByRole("row", { name: /SIGABRT/ })).toContainText("new");
  await inspect(page, "bugs");
  await page.getByLabel("Search").fill("overflow");
  await page.keyboard.press("Enter");
  await expect(page.getByText("No bug matches")).toBeVisible();

  await follow(page, "Compare");
  await page.getByLabel("Second run").selectOption({ label: "second" });
  await page.getByRole("button", { name: "Compare" }).click();
  await expect(page.locator("section", { hasText: "Only in first" })).toContainText(/SIGABRT[^]*parser\.c/);
  await expect(page.locator("section", { hasText: "Only in second" })).toContainText(/0 bugs[^]*0 lines/);
  await inspect(page, "compare");
  await follow(page, "parser.c");
  await expect(page.locator("#L13")).toHaveClass(/unique/);

  for (const [link, text] of [["Jobs", "Measure coverage"], ["Doctor", "core_pattern"], ["Overview", "comparison"], ["modes", "too few runs"]] as const) {
    await follow(page, link);
    await expect(page.getByRole("main")).toContainText(text);
    await inspect(page, link.toLowerCase());
  }
  expect(errors).toEqual([]);
});
