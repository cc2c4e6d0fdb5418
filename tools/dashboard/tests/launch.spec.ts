import { expect, test } from "@playwright/test";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Workspace, consoleErrors, endAll, follow, inspect } from "./support";

const LIBRARY = `#include "tags.h"
#include <stdlib.h>
#include <string.h>

int tags_count(const char *text, size_t length) {
  int count = 0;
  for (size_t at = 0; at < length; at++) {
    if (text[at] == '<') count++;
    if (text[at] == '>' && count == 3) {
      char *name = malloc(4);
      memcpy(name, text, length < 4 ? length : 5); /* <script>alert(1)</script> */
      count += name[0];
      free(name);
    }
  }
  return count;
}
`;

test.afterEach(endAll);

test("the form leads to a bug's reproducer, though the page is closed meanwhile", async ({ context }) => {
  const workspace = new Workspace("launching");
  workspace.write("tags/tags.h", "#include <stddef.h>\nint tags_count(const char *text, size_t length);\n");
  workspace.write("tags/tags.c", LIBRARY);
  workspace.write("tags/tests/three.txt", "<<<a>");
  const [, address] = await workspace.serve();

  let page = await context.newPage();
  await page.goto(address.origin);
  await inspect(page, "login");
  await page.goto(address.href);
  expect(page.url()).not.toContain("token");
  await expect(page.getByText("Nothing is fuzzing here yet")).toBeVisible();
  await inspect(page, "overview-empty");
  await follow(page, "Launches");
  await page.getByLabel("Project", { exact: true }).fill("no-such-folder");
  await page.getByLabel("Time to fuzz").fill("2s");
  await page.getByLabel("Cores").fill("1");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("no-such-folder");
  await inspect(page, "launches");
  await page.getByLabel("Project", { exact: true }).fill("tags");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Steps" })).toBeVisible();
  const bookmark = page.url();
  await page.close();

  page = await context.newPage();
  const errors = consoleErrors(page);
  await page.goto(bookmark);
  await expect(page.locator(".job")).toContainText("1 bug from 1 harness");
  await expect(page.locator("#steps")).toContainText("Fuzzing tags_count_generated");
  await inspect(page, "launch");
  await follow(page, "tags_count_generated");
  await expect(page.getByRole("region", { name: "The harness's source" })).toContainText("tags_count((const char *)data, size)");
  await inspect(page, "harness");
  await follow(page, "Its campaign");
  await expect(page.getByRole("button"), "only the launch may run its programs").toHaveCount(0);

  await follow(page, "Bugs", ".tabs");
  await follow(page, /heap-buffer-overflow in tags_count/);
  await expect(page.locator(".marked").first()).toContainText("<script>alert(1)</script>");
  await inspect(page, "bug");
  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Download the input")]);
  expect(readFileSync(await download.path(), "latin1")).toContain(">");
  const replay = spawnSync("sh", ["-c", await page.locator("#command").innerText()]);
  expect(String(replay.stderr)).toContain("AddressSanitizer: heap-buffer-overflow");
  expect(errors).toEqual([]);
});
