// Receives the reports of the main world's hook. Both worlds share `performance` as an event target: it does not
// retarget nodes, and `document.open()` does not clear its listeners.

/** The kinds of listener that an element can have, as bits. `down` and `click` say which kind of `press`. */
export const Listens = { press: 1, hover: 2, keys: 4, wheel: 8, drop: 16, down: 32, click: 64 };

export const reported = {
  /** Whether requests or other work that the load or the action started are still open. */
  pending: false,
  /** Whether timers that it set have yet to fire. */
  sleeping: false,
  /** @type {() => void} */
  onIdle: () => {},
  /** The page reacts to layout, so a frame must be drawn before it counts as settled. */
  observesLayout: false,
  /** When the last of the timers of up to a second that the action has set is due. */
  timersDueAt: 0,
  /** When the chain of timers and requests that ran last had begun, as the hook last said. */
  causeBeganAt: 0,
  /** How many requests and socket messages actions have sent. */
  requests: 0,
  hasFramework: false,
  /** Markup with a shadow root in it has been parsed. */
  declaresRoots: false,
  /** Whether a script was waiting to draw its next frame when the hook was last asked. */
  ticking: false,
  /** Whether a long timer of the load or the last action had yet to fire then. */
  hasLateTimer: false,
  /** Whether a script was waiting for the whole body of a response then. */
  isReading: false,
  cookiesChanged: false,
  /** The field that the last input pressed, or whose `showPicker()` the page has called since.
   * @type {HTMLSelectElement | HTMLInputElement | null} */
  picker: null,
};

/** @type {WeakMap<EventTarget, number>} */
const listenerKinds = new WeakMap();
/** @type {WeakMap<Element, ShadowRoot>} */
const rootsByHost = new WeakMap();
/** @type {Set<WeakRef<ShadowRoot>>} */
const knownRoots = new Set();
let channelName = "";

/** A call's answer tells of a new cookie. If none has left after this many milliseconds, an event does. */
const COOKIE_DELAY = 50;

function announceCookies() {
  if (reported.cookiesChanged) /** @type {any} */ (globalThis).tabherdCookiesChanged?.("");
  reported.cookiesChanged = false;
}

/** @param {string} name */
export function openChannel(name) {
  channelName = name;
  /** @type {Record<string, (detail: number, node: any) => void>} */
  const topics = {
    pending(count) {
      reported.pending = count > 0;
      if (!count) reported.onIdle();
    },
    sleeping(count) {
      reported.sleeping = count > 0;
      if (!count) reported.onIdle();
    },
    listener: (kind, node) => node && listenerKinds.set(node, (listenerKinds.get(node) ?? 0) | kind),
    shadow: (_, root) => root instanceof ShadowRoot && adoptRoot(root),
    timer: (delay) => (reported.timersDueAt = Math.max(reported.timersDueAt, performance.now() + delay)),
    cause: (time) => (reported.causeBeganAt = time),
    request: () => reported.requests++,
    observer: () => (reported.observesLayout = true),
    ticking: (count) => (reported.ticking = count > 0),
    late: (count) => (reported.hasLateTimer = count > 0),
    declared: () => (reported.declaresRoots = true),
    reading: (count) => (reported.isReading = count > 0),
    framework: () => (reported.hasFramework = true),
    picker: (_, field) => (reported.picker = field instanceof Element ? /** @type {any} */ (field) : null),
    cookie() {
      if (!reported.cookiesChanged) setTimeout(announceCookies, COOKIE_DELAY);
      reported.cookiesChanged = true;
    },
  };
  for (const [topic, handle] of Object.entries(topics)) {
    performance.addEventListener(name + topic, (event) => {
      const { detail, relatedTarget } = /** @type {MouseEvent} */ (event);
      handle(detail, relatedTarget);
    });
  }
}

/** @param {"begin" | "end" | "finish" | "delegates" | "props" | "ticks" | "why" | "editor"} topic @param {Element} [about] */
export function tellHook(topic, about) {
  performance.dispatchEvent(new MouseEvent(channelName + topic, { relatedTarget: about }));
}

/** @param {string} topic @param {unknown} detail A copy of it reaches the hook. */
export function sendToHook(topic, detail) {
  performance.dispatchEvent(new CustomEvent(channelName + topic, { detail }));
}

/** @param {Record<string, (facts: any) => unknown>} answers By kind. One that gives `false` leaves the request. */
export function answerHook(answers) {
  performance.addEventListener(`${channelName}ask`, (event) => {
    const { detail } = /** @type {CustomEvent} */ (event);
    if (answers[detail.kind](detail) !== false) event.preventDefault();
  });
}

/** Gives the hook a command for the editor in `root`. It answers at once, or not at all.
 * @param {Element} root @param {unknown[]} command @returns {unknown} */
export function askHook(root, command) {
  let answer;
  /** @param {Event} event */
  const hear = (event) => (answer = JSON.parse(/** @type {CustomEvent<string>} */ (event).detail));
  performance.addEventListener(`${channelName}answer`, hear);
  tellHook("editor", root);
  sendToHook("command", JSON.stringify(command));
  performance.removeEventListener(`${channelName}answer`, hear);
  return answer;
}

/** @param {EventTarget} target @returns {number} Bits of `Listens`. */
export const listenersOf = (target) => listenerKinds.get(target) ?? 0;

/** @param {ShadowRoot} root */
export function adoptRoot(root) {
  if (rootsByHost.has(root.host)) return;
  rootsByHost.set(root.host, root);
  knownRoots.add(new WeakRef(root));
}

/** The element's shadow root, open or closed.
 * @param {Element} element @returns {ShadowRoot | null} */
export const shadowOf = (element) => element.shadowRoot ?? rootsByHost.get(element) ?? null;

/** The document and every known shadow root in it.
 * @returns {(Document | ShadowRoot)[]} */
export function allRoots() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const weak of knownRoots) {
    const root = weak.deref();
    if (!root) knownRoots.delete(weak);
    else if (root.isConnected) roots.push(root);
  }
  return roots;
}
