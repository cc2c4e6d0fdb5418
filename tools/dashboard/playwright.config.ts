import { defineConfig } from "@playwright/test";
import { execFileSync } from "node:child_process";

// fpctl's test `dashboard::browser` runs these, and names its programs and a scratch folder.
const chromium = process.env["CHROMIUM"] ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();

export default defineConfig({
  testDir: "tests",
  outputDir: `${process.env["SCRATCH"]}/results`,
  workers: 1,
  reporter: "list",
  // The limits only end a test that hangs, on however busy a machine.
  timeout: 600_000,
  expect: { timeout: 120_000 },
  use: { launchOptions: { executablePath: chromium }, actionTimeout: 120_000 },
});
