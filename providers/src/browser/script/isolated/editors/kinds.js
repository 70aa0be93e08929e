// Recognises code editors, terminals and block editors by their markup.

/**
 * @typedef {object} EditorKind
 * @property {string} root The box that it is drawn in.
 * @property {string} input The element that takes its keys, and stands for it in a snapshot.
 * @property {string} line A line that it has drawn.
 */

/** @type {EditorKind[]} */
const EDITOR_KINDS = [
  { root: ".monaco-editor", input: ".monaco-editor :is(.inputarea,.native-edit-context)", line: ".view-line" },
  {
    root: ".CodeMirror",
    input: ".CodeMirror > div:not(.CodeMirror-dialog) > textarea,.CodeMirror-code[contenteditable]",
    line: ".CodeMirror-line",
  },
  { root: ".cm-editor", input: ".cm-editor .cm-content", line: ".cm-line" },
  { root: ".ace_editor", input: ".ace_editor:not(.ace_autocomplete) > .ace_text-input", line: ".ace_line" },
  { root: ".xterm", input: ".xterm textarea", line: ".xterm-rows > div" },
];

export const EDITOR_ROOT_SELECTOR = EDITOR_KINDS.map(({ root }) => root).join();
export const EDITOR_INPUT_SELECTOR = EDITOR_KINDS.map(({ input }) => input).join();
/** The search bars, suggestions and messages that an editor shows over its text. */
const EDITOR_WIDGET_SELECTOR =
  ".overlayWidgets,.overflowingContentWidgets,.contentWidgets,.CodeMirror-dialog,.cm-panels,.cm-tooltip,.ace_search";

/** Editors that make each paragraph editable by itself: Gutenberg and Editor.js. */
export const BLOCK_EDITOR_SELECTOR = ".block-editor-block-list__layout.is-root-container,.codex-editor__redactor";
const BLOCK_WIDGET_SELECTOR = "button,input,select,textarea,img,iframe";

/** The box of the code editor or terminal that takes its keys through this element.
 * @param {Element} input */
export const editorRootOf = (input) =>
  input.matches(EDITOR_INPUT_SELECTOR) ? input.closest(EDITOR_ROOT_SELECTOR) : null;

/** @param {Element} element */
export const isBlockEditor = (element) => element.matches(BLOCK_EDITOR_SELECTOR);

/** The block editor that a paragraph is a part of, or else the field itself.
 * @param {Element} field */
export function wholeField(field) {
  const isRich = field instanceof HTMLElement && field.isContentEditable && !editorRootOf(field);
  return (isRich && field.closest(BLOCK_EDITOR_SELECTOR)) || field;
}

/** The text box that stands for an editor, if `root` is the box of one.
 * @param {Element} root @returns {Element | undefined} */
export function editorIn(root) {
  if (isBlockEditor(root)) return root;
  if (!root.matches(EDITOR_ROOT_SELECTOR)) return undefined;
  return [...root.querySelectorAll(EDITOR_INPUT_SELECTOR)].find((input) => editorRootOf(input) === root);
}

/** What an editor shows besides its text.
 * @param {Element} root @returns {Element[]} */
export function widgetsIn(root) {
  const selector = isBlockEditor(root) ? BLOCK_WIDGET_SELECTOR : EDITOR_WIDGET_SELECTOR;
  const isOutermost = (/** @type {Element} */ widget) =>
    !root.contains(widget.parentElement?.closest(selector) ?? null);
  return [...root.querySelectorAll(selector)].filter((widget) => isOutermost(widget) && widget.checkVisibility());
}

/** The lines that an editor has drawn, which may be a part of its text.
 * @param {Element} root @returns {string} */
export function drawnText(root) {
  const kind = EDITOR_KINDS.find((kind) => root.matches(kind.root));
  const lines = kind ? [...root.querySelectorAll(kind.line)] : [];
  const placed = lines.map((line) => ({ top: line.getBoundingClientRect().top, text: line.textContent }));
  const texts = placed.sort((a, b) => a.top - b.top).map(({ text }) => text);
  return texts.join("\n").replaceAll("\u00a0", " ").replaceAll("\u200b", "").trimEnd();
}
