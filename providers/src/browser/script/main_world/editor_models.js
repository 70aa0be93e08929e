// Reads and edits the text of code editors and terminals through their own interfaces. They draw only the lines in
// view, or draw on a canvas, and they indent and complete what is typed, so neither the DOM nor keys would be exact.

/**
 * @typedef {[line: number, column: number]} Place Both count from zero.
 *
 * @typedef {object} Adapter
 * @property {(root: any) => any} editorAt The editor that draws in this element, if it is of this make.
 * @property {Record<string, (editor: any, ...details: any[]) => unknown>} commands
 */

/** @type {Adapter} */
const CODEMIRROR_5 = {
  editorAt: (root) => root.CodeMirror,
  commands: {
    text: (editor) => editor.getValue("\n"),
    isReadOnly: (editor) => !!editor.getOption("readOnly"),
    select: (editor, ...ends) => editor.setSelection(...ends.map(([line, ch]) => ({ line, ch }))),
    insert: (editor, text) => editor.replaceSelection(text, "end", "paste"),
  },
};

/** @type {Adapter} */
const CODEMIRROR_6 = {
  editorAt(root) {
    const content = root.querySelector(":scope > .cm-scroller > .cm-content");
    return (content?.cmTile ?? content?.cmView)?.view;
  },
  commands: {
    text: (view) => view.state.doc.toString(),
    isReadOnly: (view) => view.state.readOnly || !view.contentDOM.isContentEditable,
    select(view, ...ends) {
      const [anchor, head] = ends.map(([line, column]) => view.state.doc.line(line + 1).from + column);
      view.dispatch({ selection: { anchor, head } });
    },
    insert(view, text) {
      const change = view.state.replaceSelection(text.replaceAll("\n", view.state.lineBreak));
      view.dispatch(change, { userEvent: "input.paste", scrollIntoView: true });
    },
  },
};

/** @type {Adapter} */
const ACE = {
  editorAt: (root) => root.env?.editor,
  commands: {
    text: (editor) => editor.session.getDocument().getAllLines().join("\n"),
    isReadOnly: (editor) => editor.getReadOnly(),
    select(editor, ...ends) {
      const [start, end] = ends.map(([row, column]) => ({ row, column }));
      editor.selection.setSelectionRange({ start, end });
    },
    insert(editor, text) {
      const end = editor.session.replace(editor.getSelectionRange(), text);
      editor.selection.moveTo(end.row, end.column);
      editor.renderer.scrollCursorIntoView();
    },
  },
};

/** Monaco's editors and xterm.js's buffers by their elements, which do not lead to them. See `catchEditor`.
 * @type {WeakMap<Element, object>} */
const monacoEditors = new WeakMap();
/** @type {WeakMap<Element, object | undefined>} */
const terminalBuffers = new WeakMap();

/** @type {Adapter} */
const MONACO = {
  editorAt: (root) => monacoEditors.get(root.parentElement),
  commands: {
    text: (editor) => editor.getModel().getLinesContent().join("\n"),
    isReadOnly: (editor) => !!editor.getRawOptions().readOnly,
    select(editor, ...ends) {
      const [startLineNumber, startColumn, endLineNumber, endColumn] = ends.flat().map((number) => number + 1);
      editor.setSelection({ startLineNumber, startColumn, endLineNumber, endColumn });
    },
    insert(editor, text) {
      editor.pushUndoStop();
      editor.executeEdits("paste", [{ range: editor.getSelection(), text, forceMoveMarkers: true }]);
      editor.setPosition(editor.getSelection().getEndPosition());
      editor.pushUndoStop();
      editor.revealPosition(editor.getPosition());
    },
  },
};

/** @type {Adapter} */
const XTERM = {
  editorAt: (root) => terminalBuffers.get(root.querySelector(".xterm-helper-textarea")),
  commands: {
    text: ({ buffer }) => terminalRows(buffer.lines, 0, buffer.lines.length),
    screen: ({ buffer, rows }) => terminalRows(buffer.lines, buffer.ydisp, buffer.ydisp + rows),
    line: ({ buffer: { lines, ybase, y } }) => terminalRows(lines, ybase + y, ybase + y + 1),
    isFullScreen: ({ buffers }) => buffers.active === buffers.alt,
  },
};

/** A terminal's rows as lines: those that wrap are joined, and whole.
 * @param {any} rows @param {number} from @param {number} until */
function terminalRows(rows, from, until) {
  /** @param {number} row */
  const continues = (row) => row < rows.length && rows.get(row).isWrapped;
  while (from > 0 && continues(from)) from--;
  let text = "";
  for (let row = from; row < Math.min(until, rows.length) || continues(row); row++) {
    const cells = rows.get(row).translateToString(true);
    text += continues(row + 1) ? cells : `${cells.trimEnd()}\n`;
  }
  return text.trimEnd();
}

/** Is told of each element that gets a listener for the focus or for a drop, as that of an editor being built does.
 * @param {unknown} element */
export function catchEditor(element) {
  if (!(element instanceof Element)) return;
  if (element.hasAttribute("data-keybinding-context")) watchForMonaco();
  else if (element.matches(".xterm-helper-textarea")) catchTerminalBuffer(element);
}

let watchesForMonaco = false;

/** Monaco announces its editors where it is a global. Inside a bundle, as in VS Code, each is seen as it is passed
 * to the constructors of its features. */
function watchForMonaco() {
  if (watchesForMonaco) return;
  watchesForMonaco = true;
  /** @param {any} editor */
  const note = (editor) => {
    try {
      if (editor?.executeEdits) monacoEditors.set(editor.getContainerDomNode?.() ?? editor._domElement, editor);
    } catch {
      // It is some other object, which refuses to be looked at.
    }
  };
  /** @type {any} */ (window).monaco?.editor?.onDidCreateEditor?.(note);
  const watcher = new Proxy(Reflect.construct, {
    apply: (construct, self, args) => (note(args[1]?.[0]), Reflect.apply(construct, self, args)),
  });
  // An assignment would throw on a page that has frozen the built-in objects.
  Reflect.set(Reflect, "construct", watcher);
}

/** xterm.js keeps its services in a map, and adds to that right after it has made its text area.
 * @param {Element} textArea */
function catchTerminalBuffer(textArea) {
  if (terminalBuffers.has(textArea)) return;
  // A second listener must not stack a second watcher on the first.
  terminalBuffers.set(textArea, undefined);
  const { set } = Map.prototype;
  const watcher = new Proxy(set, {
    apply(_, map, args) {
      const buffers = typeof args[0] === "function" && [...map.values()].find((it) => it?.buffers && it.buffer?.lines);
      if (buffers) (terminalBuffers.set(textArea, buffers), stop());
      return Reflect.apply(set, map, args);
    },
  });
  const stop = () => Map.prototype.set === watcher && (Map.prototype.set = set);
  Reflect.set(Map.prototype, "set", watcher);
  queueMicrotask(stop);
}

/** Answers `askModel` in isolated/editors/models.js.
 * @param {string} channel */
export function serveEditorModels(channel) {
  const { parse, stringify } = JSON;
  const dispatch = performance.dispatchEvent.bind(performance);
  /** @type {EventTarget | null} */
  let root = null;
  performance.addEventListener(`${channel}editor`, (event) => (root = /** @type {MouseEvent} */ (event).relatedTarget));
  performance.addEventListener(`${channel}command`, (event) => {
    const [command, ...details] = parse(/** @type {CustomEvent<string>} */ (event).detail);
    const adapter = [CODEMIRROR_5, CODEMIRROR_6, ACE, MONACO, XTERM].find(({ editorAt }) => editorAt(root));
    if (!adapter) return;
    const answer = adapter.commands[command]?.(adapter.editorAt(root), ...details);
    const plain = typeof answer === "string" || typeof answer === "boolean" ? answer : null;
    dispatch(new CustomEvent(`${channel}answer`, { detail: stringify(plain) }));
  });
}
