// Keeps the page up to date: it asks for the same page again, and replaces each `data-live` part
// that has changed. All else works without scripts.

import { drawCharts } from "./charts.js";

const MIN_INTERVAL_MS = 3000;
const MAX_INTERVAL_MS = 30_000;
/** The page rests this many times as long as the server worked for it. */
const REST_PER_COST = 150;
/** Right after a click, its result is wanted soon. */
const FIRST_INTERVALS_MS = [700, 1500];
const FOCUSABLE = "a, button, summary, [tabindex]";

/** @param {Document} page */
function liveParts(page) {
  return [...page.querySelectorAll("[data-live]")];
}

/** Each live part as the server last sent it, before charts were drawn or details opened. */
const sent = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));

let interval = MIN_INTERVAL_MS;

/** Replacing a part would lose what the user is reading, selecting or typing there. @param {Element} part */
function isInUse(part) {
  const selection = getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || part.querySelector("details[open], .plot:hover") !== null;
}

/** Keeps the keyboard's place, and how far each box is scrolled. @param {Element} old @param {Element} fresh */
function replace(old, fresh) {
  const focused = [...old.querySelectorAll(FOCUSABLE)].findIndex((it) => it === document.activeElement);
  const label = document.activeElement?.textContent;
  const boxes = [...old.querySelectorAll("[role=region]")].map((box) => ({
    left: box.scrollLeft,
    top: box.scrollTop,
    isAtEnd: box.scrollTop + box.clientHeight >= box.scrollHeight - 2,
  }));
  old.replaceWith(fresh);
  fresh.querySelectorAll("[role=region]").forEach((box, at) => {
    const { left, top, isAtEnd } = boxes[at] ?? { left: 0, top: 0, isAtEnd: true };
    box.scrollTo(left, isAtEnd && box.hasAttribute("data-follow") ? box.scrollHeight : top);
  });
  const controls = [...fresh.querySelectorAll(FOCUSABLE)];
  // Another button may have taken the place, and Enter must not press that one.
  const heir = [controls[focused], ...controls].find((it) => it?.textContent === label || it?.matches("[role=region]"));
  if (focused >= 0 && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {string} trouble */
function tell(trouble) {
  const note = document.getElementById("connection");
  if (note && note.textContent !== trouble) {
    note.textContent = trouble;
    note.hidden = trouble === "";
  }
}

/** Returns whether it is worth asking again. */
async function refresh() {
  const response = await fetch(location.href);
  if (response.status === 401) {
    tell("The dashboard was restarted with a new token. Open the address that it printed.");
    return false;
  } else if (!response.ok) {
    tell("This page can no longer be shown. Reload it to see why.");
    return true;
  }
  tell("");
  const cost = Number(response.headers.get("x-cost-ms"));
  interval = Math.min(Math.max(REST_PER_COST * cost, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
  const parts = liveParts(new DOMParser().parseFromString(await response.text(), "text/html"));
  if (parts.map((part) => part.id).join() !== [...sent.keys()].join()) {
    location.reload();
    return false;
  }
  for (const fresh of parts) {
    const old = document.getElementById(fresh.id);
    if (old && sent.get(fresh.id) !== fresh.outerHTML && !isInUse(old)) {
      sent.set(fresh.id, fresh.outerHTML);
      replace(old, document.adoptNode(fresh));
    }
  }
  drawCharts();
  return true;
}

async function keepFresh() {
  for (let round = 0, goesOn = sent.size > 0; goesOn; round++) {
    await new Promise((resolve) => setTimeout(resolve, FIRST_INTERVALS_MS[round] ?? interval));
    if (!document.hidden) {
      goesOn = await refresh().catch(() => {
        tell("The dashboard does not answer, so this page is out of date. It goes on when fpctl dashboard is back.");
        return true;
      });
    }
  }
}

document.addEventListener("click", ({ target }) => {
  const source = target instanceof HTMLElement && document.getElementById(target.dataset["copy"] ?? "");
  if (source) {
    // Browsers offer the clipboard only on loopback or over HTTPS. Elsewhere the text is left selected.
    getSelection()?.selectAllChildren(source);
    void navigator.clipboard?.writeText(source.textContent ?? "").then(() => (target.textContent = "Copied"), () => {});
  }
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.removeAttribute("open");
    menu.querySelector("summary")?.focus();
  }
});

for (const log of document.querySelectorAll("[data-follow]")) log.scrollTo(0, log.scrollHeight);
drawCharts();
void keepFresh();
