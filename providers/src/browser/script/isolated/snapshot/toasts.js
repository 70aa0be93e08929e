// Toasts and other passing messages. One that goes before a reply has shown it is reported to the daemon.

import { withoutSecrets } from "../a11y/secrets.js";
import { mutations } from "../dom/mutations.js";
import {
  encloses,
  hasWords,
  lineage,
  normalizeSpace,
  parentOf,
  queryAllDeep,
  saysBusy,
  wellFormedJson,
  withoutNumbers,
} from "../dom/utils.js";
import { everyItem, wordsOf } from "./items.js";
import { shown } from "./lines.js";
import { currentTarget } from "./refs.js";
import { Walk } from "./walk.js";
import { isOfVirtualRow } from "../lists/drawn_rows.js";

const LIVE_REGION = "[role=alert],[role=status],[role=alertdialog],[aria-live=polite],[aria-live=assertive],output";
const TOAST_SELECTOR = [
  LIVE_REGION,
  ..."toast snack flash notif notice alert growl message msg error success"
    .split(" ")
    .map((word) => `[class*=${word} i],[id*=${word} i]`),
].join();
/** Other things that come and go. */
const NO_TOAST_SELECTOR =
  "[role=tooltip],[role=menu],[role=listbox],[role=log],[role=timer],[role=row],tr,[class*=tooltip i]," +
  "[class*=carousel i],[aria-roledescription=carousel],[aria-roledescription=slide],[class*=swiper]";
/** A toast is looked at after it has had time to fade in, and once more if it had not. */
const TOAST_CHECK_DELAY = 120;
/** A load that takes longer may outlast a message that came with it. */
const LOAD_CHECK_DELAY = 500;
const MAX_TOAST_CHECKS = 5;
const MAX_TOAST_CANDIDATES = 40;
const MAX_TOASTS = 8;
const MAX_TOAST_CHARS = 600;
const MAX_TOAST_ELEMENTS = 60;
/** A box with no sign of being a message counts as one if it stays long enough to be read. */
const MIN_UNMARKED_DURATION = 700;

/** @typedef {{items: import("./items.js").Item[], text: string, look: string, told: boolean, countsFrom: number, cameAt: number}} Toast */

/** The messages that are showing.
 * @type {Map<Element, Toast>} */
const toasts = new Map();
/** Elements that have changed: when, and how often each has been looked at since.
 * @type {Map<Element, {changedAt: number, checks: number}>} */
const toastCandidates = new Map();
/** Elements that have lost a message. What they show next is new, even if it is the same.
 * @type {WeakSet<Element>} */
const reusedToasts = new WeakSet();
let toastTimer = 0;

/** @param {Element} element */
const noteToastCandidate = (element) => toastCandidates.set(element, { changedAt: performance.now(), checks: 0 });

/** @param {() => boolean} isLoading Whether the first reply is still to come. */
export function watchToasts(isLoading) {
  // The daemon may be too busy to ask in time.
  if (window === top)
    addEventListener("DOMContentLoaded", () => setTimeout(() => isLoading() && findToasts(), LOAD_CHECK_DELAY));
  mutations.onChange = (node) => {
    const element = node instanceof Element ? node : node.parentElement;
    const room = MAX_TOAST_CANDIDATES - toastCandidates.size;
    // A toast often comes with a page that is drawn anew.
    if (
      element &&
      room > -MAX_TOAST_CANDIDATES &&
      (room > 0 || element.parentElement === document.body || element.closest(LIVE_REGION))
    )
      noteToastCandidate(element);
    toastTimer ||= setTimeout(checkToasts, TOAST_CHECK_DELAY);
  };
  // Pages say "Saved" and then go elsewhere.
  /** @type {any} */ (globalThis).navigation?.addEventListener("navigate", (/** @type {any} */ event) => {
    if (event.destination.sameDocument || event.downloadRequest !== null) return;
    checkToasts();
    for (const toast of toasts.values()) reportToast(toast);
  });
}

/** Looks for messages that came with the document, whose changes nothing has watched yet. */
export function findToasts() {
  for (const element of queryAllDeep(TOAST_SELECTOR).slice(0, MAX_TOAST_CANDIDATES)) noteToastCandidate(element);
  checkToasts();
}

/** Notes which messages the reading that was just made has shown. */
export function markToastsTold() {
  // Style alone may have moved one away.
  for (const toast of toasts.values()) if (!toast.told) toast.look = "";
  checkToasts();
  for (const toast of toasts.values()) toast.told ||= wasShown(toast);
}

/** Takes in the messages that have come, and reports those that have gone untold. */
function checkToasts() {
  clearTimeout(toastTimer);
  const gone = takeGoneToasts();
  admitToasts();
  const showing = new Set([...toasts.values()].map(({ text }) => text));
  for (const toast of gone) if (!showing.has(toast.text)) reportToast(toast);
  toastTimer = toastCandidates.size ? setTimeout(checkToasts, TOAST_CHECK_DELAY) : 0;
}

/** @returns {Toast[]} */
function takeGoneToasts() {
  const gone = [];
  for (const [element, toast] of toasts) {
    // It may have been taken for a message before its list was known.
    if (isOfVirtualRow(element)) toasts.delete(element);
    if (!toasts.has(element) || toast.look === lookOf(element)) continue;
    const now = readToast(element);
    // A count that moves, or a message that grows, is still the same one.
    const goesOn = withoutNumbers(now.text).includes(withoutNumbers(toast.text));
    if (!goesOn && !isActedIn(element) && !(now.text && toast.countsFrom)) gone.push(toast);
    if (now.text)
      toasts.set(element, {
        ...toast,
        ...now,
        told: goesOn && toast.told,
        ...(!goesOn && { cameAt: performance.now() }),
      });
    else toasts.delete(element);
    if (!goesOn) reusedToasts.add(element);
  }
  return gone;
}

function admitToasts() {
  const holders = [...toastCandidates].map(([element, change]) => ({ holder: toastAround(element), ...change }));
  toastCandidates.clear();
  for (const { holder, changedAt, checks } of holders.filter(({ holder }) => holder).slice(-MAX_TOASTS)) {
    if (!holder || [...toasts.keys()].some((known) => encloses(known, holder) || encloses(holder, known))) continue;
    const countsFrom = holder.closest(`:is(${TOAST_SELECTOR}):not(html,body)`) ? 0 : changedAt + MIN_UNMARKED_DURATION;
    const toast = { ...readToast(holder), told: false, countsFrom, cameAt: performance.now() };
    if (toast.text) toasts.set(holder, { ...toast, told: !reusedToasts.has(holder) && wasShown(toast) });
    else if (checks < MAX_TOAST_CHECKS) toastCandidates.set(holder, { changedAt, checks: checks + 1 });
    if (toasts.size > MAX_TOASTS) toasts.delete([...toasts.keys()][0]);
  }
}

/** The message that a changed element is, holds or is a part of.
 * @param {Element} element @returns {Element | null} */
function toastAround(element) {
  if (!element.isConnected || !isToastSized(element) || element.closest(NO_TOAST_SELECTOR)) return null;
  const isPinned = (/** @type {Element} */ at) => getComputedStyle(at).position === "fixed";
  const above = [...lineage(element)].slice(0, 4);
  const holder =
    element.closest(LIVE_REGION) || above.some((at) => !at.matches("html,body") && at.matches(TOAST_SELECTOR))
      ? element
      : (element.querySelector(TOAST_SELECTOR) ??
        (above.slice(0, 2).some(isPinned) || [...element.children].some(isPinned) ? element : null));
  if (!holder || holder.querySelector(`input,select,textarea,${NO_TOAST_SELECTOR}`) || isActedIn(holder)) return null;
  const maySpeak = hasWords(holder.textContent ?? "") || holder.shadowRoot || holder.querySelector("slot");
  return maySpeak && holder.checkVisibility() && !isOfVirtualRow(holder) ? holder : null;
}

/** @param {Element} element */
const isToastSized = (element) =>
  element !== document.body && !!parentOf(element) && !element.getElementsByTagName("*")[MAX_TOAST_ELEMENTS];

/** A menu or a dialog that the agent has used, or the ghost of what it drags, is nothing that it has missed.
 * @param {Element} element */
function isActedIn(element) {
  const target = currentTarget();
  return (
    !!target && (encloses(element, target) || (!!target.textContent && target.textContent === element.textContent))
  );
}

/** What changes when a message does, and is quicker to get than its visible words.
 * @param {Element} element */
const lookOf = (element) =>
  `${element.checkVisibility({ opacityProperty: true, visibilityProperty: true })} ${element.getAttribute("class")} ${element.textContent}`;

/** What a person can see of an element.
 * @param {Element} element */
function readToast(element) {
  const isShowing = element.isConnected && isToastSized(element);
  const walked = isShowing
    ? everyItem(new Walk({ budget: MAX_TOAST_CHARS * 4, only: new Set([element]) }).items())
    : [];
  const items = walked.filter(
    (item) => !item.context && !/^(button|img|unread|progressbar)$/.test(item.role) && hasWords(wordsOf(item)),
  );
  const text = normalizeSpace(items.map(wordsOf).join(" "));
  return { items, look: lookOf(element), text: text.length > MAX_TOAST_CHARS || saysBusy(text) ? "" : text };
}

/** @param {Toast} toast */
const wasShown = ({ items }) =>
  items.every((item) =>
    [item.key, ...lineage(item.key)].some((at) => {
      const line = shown.get(at);
      return !!line && normalizeSpace(`${line.name ?? ""} ${line.value ?? ""}`).includes(normalizeSpace(wordsOf(item)));
    }),
  );

/** @param {Toast} toast */
function reportToast(toast) {
  if (toast.told || performance.now() < toast.countsFrom) return;
  toast.told = true;
  const age = Math.ceil(performance.now() - toast.cameAt);
  /** @type {any} */ (globalThis).tabherdToastMissed?.(wellFormedJson([withoutSecrets(toast.text), age]));
}
