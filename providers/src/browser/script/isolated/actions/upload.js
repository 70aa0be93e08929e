// Tells how the target of an upload takes files, and whether it has taken those that were dropped on it.

import { Listens } from "../channel.js";
import { pointerKinds } from "../a11y/interactivity.js";
import { CONTROL_SELECTOR, takesText } from "../a11y/roles.js";
import { closest, elementAt, encloses, lineage, nextTask, pause } from "../dom/utils.js";
import { pointInView } from "./actionability.js";
import { disarmGuard } from "./input_guard.js";
import { action } from "./target.js";

/** How long the browser may take to list a folder. */
const FOLDER_TIMEOUT = 2500;
/** How far above its words a drop zone is looked for. */
const MAX_ZONE_DEPTH = 3;

const fileDrop = {
  /** @type {Event | null} */
  lastOver: null,
  isDropped: false,
  isRead: false,
  watch: new AbortController(),
};
/** @type {Promise<unknown>} */
let filesChosen = Promise.resolve();

/** Whether a click is the likelier way. A drop zone's click may lead to a menu, or to a chooser that takes less. */
export function opensChooser() {
  const { target } = action;
  if (takesText(target)) return false;
  if (closest(target, `${CONTROL_SELECTOR},label`)) return true;
  const near = [...lineage(target)].slice(0, MAX_ZONE_DEPTH).filter((at) => !at.contains(document.body));
  const kinds = near.reduce((all, at) => all | pointerKinds(at, false), 0);
  return !(kinds & Listens.drop) && (!!(kinds & Listens.press) || getComputedStyle(target).cursor === "pointer");
}

/** @param {Element} field */
export function watchFileField(field) {
  filesChosen = new Promise((resolve) => field.addEventListener("change", resolve, { once: true }));
}

export const untilFilesChosen = async () => void (await Promise.race([filesChosen, pause(FOLDER_TIMEOUT)]));

/** Starts watching, and gives the point to drop at. There is none if a click has put something over the target. */
export function expectDrop() {
  disarmGuard();
  const point = action.target.isConnected ? pointInView(action.target) : undefined;
  const hit = point && elementAt(point.x, point.y);
  if (!hit || !(encloses(action.target, hit) || hit.matches("input[type=file]"))) return null;
  fileDrop.watch.abort();
  Object.assign(fileDrop, { lastOver: null, isDropped: false, isRead: false, watch: new AbortController() });
  const options = { capture: true, signal: fileDrop.watch.signal };
  addEventListener("dragover", (event) => (fileDrop.lastOver = event), options);
  addEventListener("drop", keepDropInPage, options);
  return point;
}

/** The browser opens a file whose drop nobody cancels. Cancelling it first would make some pages ignore it.
 * @param {Event} drop */
function keepDropInPage(drop) {
  fileDrop.isDropped = true;
  const [first] = drop.composedPath();
  const { signal } = fileDrop.watch;
  if (isFileField(first)) return first.addEventListener("change", noteTransferRead, { signal });
  for (const node of drop.composedPath()) {
    const cancelIfLast = () => (drop.cancelBubble || node === window) && drop.preventDefault();
    node.addEventListener("drop", cancelIfLast, { signal });
  }
}

/** @param {unknown} node */
const isFileField = (node) => node instanceof HTMLInputElement && node.type === "file";

/** A field takes a drop without the page's saying so. */
export function acceptsDrop() {
  const { defaultPrevented, target } = fileDrop.lastOver ?? {};
  const accepts = defaultPrevented || isFileField(target) || (target instanceof Element && takesText(target));
  if (!accepts) fileDrop.watch.abort();
  return !!accepts;
}

export function noteTransferRead() {
  fileDrop.isRead ||= fileDrop.isDropped;
}

export async function tookDrop() {
  // The drop can reach the page after the browser has answered for it.
  for (let waited = 0; !fileDrop.isDropped && waited < 500; waited += 20) await pause(20);
  await nextTask();
  fileDrop.watch.abort();
  return fileDrop.isRead;
}
