// The methods that the daemon calls in a document. This runs in an isolated world, out of the page's reach.

import { recallSheets, takeScannedSheets } from "./dom/stylesheets.js";
import { pointThroughFrame } from "./actions/actionability.js";
import { beforeDrop, beforePress, beforeReturn, dragOutcome, guardSecretDrags, holdPress } from "./actions/drag.js";
import { acceptHoverEffects, hoverHolder } from "./actions/hover_effects.js";
import { readThroughLists } from "./lists/reading.js";
import { answerPasskey, standInForBrowserUi } from "./actions/browser_ui.js";
import { pressClipboardKey, selectedText } from "./actions/clipboard.js";
import { acceptsDrop, expectDrop, opensChooser, tookDrop, untilFilesChosen, watchFileField } from "./actions/upload.js";
import { loadPdf, shownPdfList } from "./dom/pdfs.js";
import { printoutFile } from "./dom/printout.js";
import { changes } from "./snapshot/diff.js";
import { openChannel, reported } from "./channel.js";
import { newNames } from "./dom/class_names.js";
import { ToolError, nextFrame, nextTask, runsScripts } from "./dom/utils.js";
import { hasUnsentInput, noteField, readDrafts, restoreDrafts, watchEdits } from "./storage/drafts.js";
import { checkTypable, currentText, enterField, fieldKind, pickValue } from "./actions/fill.js";
import { editorChanges } from "./actions/field_changes.js";
import { checkEntered, checkTyped, checkValue, noteBeforeEntry } from "./actions/fill_check.js";
import { NOTHING_KEPT, findPassage } from "./actions/passage.js";
import { editorRootOf } from "./editors/kinds.js";
import { leaveStartOfText, pasteAgain, writeInEditor } from "./editors/writing.js";
import { armGuard, installGuard, disarmGuard, observedInput } from "./actions/input_guard.js";
import { canonicalNames } from "./dom/locales.js";
import { adoptClosedRoot, closedRootsState, ruleOutClosedRoots, takeHostCandidates } from "./dom/closed_roots.js";
import { backdrop } from "./dom/contrast.js";
import { frameNumbers } from "./snapshot/lines.js";
import { checkChoice, chooseNative, findOption, isListOpen, noSuchOption, nativeOptions } from "./actions/select.js";
import { chooseInFocusedList, heldCredentials, pickInFocusedField, takeFocusedField } from "./actions/takeover.js";
import { describe, elementFor, elementToScrollAt, isOnPage, refCounter, restoreRef } from "./snapshot/refs.js";
import { takesText } from "./a11y/roles.js";
import { scrollNear } from "./actions/scroll.js";
import { wordsAround } from "./snapshot/search.js";
import { coverSecrets, outline, uncover, withoutSecrets } from "./a11y/secrets.js";
import { beginWatch, currentStage, endWatch, pageChangedSinceBegin, untilQuiet } from "./actions/settle.js";
import { signInFields } from "./actions/login_fields.js";
import { pricesAround } from "./actions/prices.js";
import {
  action,
  resolveRef,
  resolvePoint,
  resolveFocus,
  checkEffect,
  offsetPoint,
  placeInView,
  slippedTo,
} from "./actions/target.js";
import { inspectOutlined, readOutline } from "./snapshot/outline.js";
import { showsUnreadPart } from "./snapshot/read.js";
import { placement, saveScroll, withSeenSections } from "./dom/fade_ins.js";
import { expandPage, mayBeMoving, restorePage, scrolledPart } from "./snapshot/picture.js";
import { findToasts, markToastsTold, watchToasts } from "./snapshot/toasts.js";

/** @type {Map<number, WeakRef<HTMLElement>>} */
const frameElements = new Map();

/** @param {number} frame @returns {HTMLElement} */
function frameElement(frame) {
  const element = frameElements.get(frame)?.deref();
  if (!element?.isConnected) throw ToolError.stale("That frame is no longer on the page.");
  return element;
}

let restoreScroll = async () => {};

/** @type {Record<string, (request: any) => unknown>} */
const METHODS = {
  read: async (reading) => ({ ...(await readThroughLists(reading)), closedRoots: closedRootsState() }),
  saveScroll: ({ frame }) => void (restoreScroll = saveScroll([frameElement(frame)])),
  restoreScroll: () => restoreScroll(),
  showsUnreadPart,
  shownPdfList,
  newNames,
  changes: ({ budget }) => withSeenSections(() => ({ ...changes(budget), closedRoots: closedRootsState() })),

  /** The words around a text, if the page shows it. The daemon decides, once it has scrubbed them. */
  wordsAround: ({ text }) => withSeenSections(() => wordsAround(text)),

  readOutline: (request) => withSeenSections(() => readOutline(request)),
  inspectOutlined,

  begin: beginWatch,
  async settle({ ms }) {
    const quiet = await untilQuiet(ms);
    if (!quiet && currentStage() !== "acting") findToasts();
    return { quiet, stage: currentStage(), input: disarmGuard() };
  },
  frames: async ({ count }) => {
    for (let drawn = 0; drawn < count; drawn++) await nextFrame();
  },

  resolveRef,
  resolvePoint,
  resolveFocus,
  checkEffect,
  beforePress,
  holdPress,
  beforeDrop,
  beforeReturn,
  dragOutcome,
  offsetPoint,
  hoverHolder,
  slippedTo,
  prices: ({ nearTarget }) => pricesAround(nearTarget ? action.target : null),
  pointThroughFrame: ({ frame, point }) => pointThroughFrame(frameElement(frame), point),
  pointerMoves: () => (runsScripts() ? observedInput.pointerMoves : null),
  pointInView: placeInView,
  async scroll({ ref, axis, sign, amount }) {
    const element = ref === undefined ? null : await elementToScrollAt(ref, axis);
    beginWatch();
    return scrollNear(element, axis, sign, amount);
  },

  findPassage({ passage }) {
    const { places, kept } = findPassage(action.field, passage);
    action.kept = kept;
    return places;
  },
  async enterField({ text }) {
    const { field, empty } = await enterField(action.field, text, action.kept);
    action.field = field;
    disarmGuard();
    if (takesText(action.field)) armGuard("text", action.field, () => true);
    return { empty };
  },
  async pickValue({ text }) {
    await enterField(action.field);
    pickValue(action.field, text);
  },
  async beginTyping({ text }) {
    checkTypable(action.field, text);
    if (action.gotFocus) await leaveStartOfText(action.field);
    noteBeforeEntry(action.field);
    armGuard("text", action.field, () => true);
  },
  writeInEditor({ text, isPart }) {
    noteField(action.field);
    return fieldKind(action.field) !== "text" && writeInEditor(action.field, text, isPart);
  },
  pasteAgain: ({ text }) => pasteAgain(action.field, text, action.kept ?? NOTHING_KEPT),
  async fieldText() {
    await nextTask();
    return currentText(action.field);
  },
  checkEntered: ({ text }) => checkEntered(action.field, text),
  checkTyped: ({ text }) => checkTyped(action.field, text),
  checkValue: ({ text }) => checkValue(action.field, text, action.kept),
  selectedText,
  pressClipboardKey,

  opensChooser,
  untilFilesChosen,
  expectDrop,
  acceptsDrop,
  tookDrop,

  chooseNative: ({ values }) => chooseNative(/** @type {HTMLSelectElement} */ (action.field), values),
  checkNative({ values }) {
    const select = /** @type {HTMLSelectElement} */ (action.field);
    // A list of commands resets itself, and shows its effect elsewhere.
    if (
      !select.isConnected ||
      select instanceof HTMLInputElement ||
      pageChangedSinceBegin() ||
      nativeOptions(select, values).every((option) => option.selected)
    )
      return;
    throw ToolError.invalid(`${describe(select)} did not keep the choice. The page put it back.`);
  },
  findOption: ({ ref, value, opened, resume }) => findOption(elementFor(ref), value, opened, resume),
  noSuchOption({ ref, value, labels }) {
    throw noSuchOption(elementFor(ref), value, labels);
  },
  isListOpen: ({ ref }) => isOnPage(ref) && isListOpen(elementFor(ref)),
  checkChoice({ ref, label }) {
    if (isOnPage(ref)) checkChoice(elementFor(ref), action.target, label, pageChangedSinceBegin());
  },
  signInFields,
  heldCredentials,
  takeFocusedField,
  pickInFocusedField,
  chooseInFocusedList,

  readDrafts,
  restoreDrafts: ({ drafts, write }) => restoreDrafts(drafts, write),

  canonicalNames,

  coverSecrets,
  mayBeMoving,
  expandPage,
  scrolledPart,
  outlineTarget: () => outline(action.target),
  /** Brings an element into view with a ring around it, and gives its centre. */
  outlineRef({ ref }) {
    const element = elementFor(ref);
    element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
    outline(element);
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: x + width / 2, y: y + height / 2 };
  },
  /** An element's box, or else the page's size and where it is scrolled to. */
  region({ ref }) {
    if (ref === undefined)
      return {
        x: scrollX,
        y: scrollY,
        width: Math.max(innerWidth, document.documentElement.scrollWidth),
        height: Math.max(innerHeight, document.documentElement.scrollHeight),
      };
    const element = editorRootOf(elementFor(ref)) ?? elementFor(ref);
    element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x, y, width, height };
  },

  /** Makes a request that never leaves, for the daemon to see which process makes it. */
  ping() {
    const request = new XMLHttpRequest();
    request.open("GET", "data:,");
    request.send();
    return new Promise((done) => (request.onloadend = () => done(null)));
  },
  scrollTo: ({ x, y }) => scrollTo({ left: x, top: y, behavior: "instant" }),
};

/** The methods that must not scroll a list in order to have their ref's row drawn. */
const ONLY_LOOKING = new Set(["pointInView", "hoverHolder", "isListOpen", "checkChoice", "scroll"]);

/** What the daemon says without waiting for an answer.
 * @type {Record<string, (request: any) => void>} */
const NOTICES = {
  begin: beginWatch,
  end() {
    disarmGuard();
    acceptHoverEffects(false);
    endWatch();
  },
  uncover,
  restorePage,
  ruleOutClosedRoots,
  answerPasskey,
  recallSheets,
  addStyle({ css }) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    document.adoptedStyleSheets.push(sheet);
  },
};

/** @param {string} channel */
export function install(channel) {
  openChannel(channel);
  installGuard();
  guardSecretDrags();
  watchEdits();
  watchToasts(() => currentStage() !== "acting");
  standInForBrowserUi();
  return {
    /** @param {string} method @param {number} nextRef @param {Record<string, unknown>} request @returns {Promise<string>} */
    async call(method, nextRef, request) {
      refCounter.next = Math.max(refCounter.next, nextRef);
      for (const name in request) request[name] ??= undefined;
      if (typeof request.tinted === "boolean") backdrop.tinted = request.tinted;
      if (typeof request.offscreen === "boolean") placement.offscreen = request.offscreen;
      const looks = method === "read" || method === "changes";
      let answer;
      try {
        if (typeof request.ref === "number") await restoreRef(request.ref, !ONLY_LOOKING.has(method));
        answer = { value: (await METHODS[method](request)) ?? null };
        if (looks) markToastsTold();
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        answer = { refusal: { code: error.code, message: withoutSecrets(error.message), details: error.details } };
      }
      const { cookiesChanged } = reported;
      reported.cookiesChanged = false;
      const title = withoutSecrets(document.title.slice(0, 5000));
      const pageInfo = { title, ...(looks && { scroll: { x: scrollX, y: scrollY }, unsentInput: hasUnsentInput() }) };
      return JSON.stringify({
        ...answer,
        nextRef: refCounter.next,
        cookiesChanged,
        sheets: takeScannedSheets(),
        ...pageInfo,
      });
    },

    notices: NOTICES,
    editorChanges,

    // These move megabytes, which the daemon parses apart from a call's answer.
    loadPdf,
    printoutFile,

    // These pass elements to and from the daemon, so they cannot go through JSON.
    takeHostCandidates,
    adoptClosedRoot,
    watchFileField,
    /** @param {HTMLElement} element @param {number} frame */
    adoptFrame(element, frame) {
      frameNumbers.set(element, frame);
      frameElements.set(frame, new WeakRef(element));
    },
  };
}
