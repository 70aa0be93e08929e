// The hook, which runs in the main world, with the page's own scripts. It reports what the isolated world cannot
// see: the work that an action starts, listeners, closed shadow roots and writes to cookies. A page can lie through
// it, so nothing that guards the person depends on it.

import { redirectBrowserUi } from "./browser_ui.js";
import { standInForFilePickers } from "./file_pickers.js";
import { catchEditor, serveEditorModels } from "./editor_models.js";
import { gateSockets } from "./sockets.js";

/**
 * @typedef {{loading: boolean, since: number, pending: Set<object>, sleeping: Set<object>}} Watch
 *   One page load or one action, with the work that it has started and not finished, and the timers that it has set.
 *   `since` is when it first started any, since a busy machine may deliver an input long after the watch began.
 * @typedef {{watch: Watch | null, since: number, hops: number, delay: number, repeats: number, source?: string}} Cause
 *   Why code is running: the watch it descends from, when the chain began, and how long it has become.
 * @typedef {(native: Function, self: any, args: any[]) => any} Around
 */

/** @param {string} channel */
export function installHook(channel) {
  const MAX_TIMER_DELAY = 500;
  /** A longer timer is not waited for even by a check on what is absent. */
  const MAX_LATE_DELAY = 5000;
  /** Timers that add up to no more than this only split up a piece of work. */
  const MAX_YIELD_DELAY = 20;
  /** A chain that goes on for longer is a clock or a poller, not the answer to an action. */
  const MAX_CHAIN = { delay: 1500, hops: 24, repeats: 3 };
  const MAX_ANIMATION_DURATION = 700;
  /** The longest that a page makes a button be held before a drag. */
  const MAX_HOLD_DELAY = 1000;
  const MAX_TICK_DELAY = 120;
  /** Sockets, workers and streams may never answer. */
  const ANSWER_TIMEOUT = 400;

  const { apply } = Reflect;
  const bus = performance;
  const dispatch = bus.dispatchEvent.bind(bus);
  const now = bus.now.bind(bus);
  const later = setTimeout.bind(window);
  const { CustomEvent: Question, MouseEvent: Message, Promise: NativePromise, Proxy: NativeProxy } = window;

  /** @type {(topic: string, detail?: number, node?: EventTarget) => void} */
  const tell = (topic, detail = 0, node) =>
    void dispatch(new Message(channel + topic, { detail, relatedTarget: node }));

  /** @type {(loading: boolean) => Watch} */
  const newWatch = (loading) => ({ loading, since: 0, pending: new Set(), sleeping: new Set() });
  /** @type {Watch | null} */
  let watch = newWatch(true);
  /** @type {Cause | null} */
  let running = null;
  bus.addEventListener(`${channel}begin`, () => (watch = newWatch(false)));
  bus.addEventListener(`${channel}end`, () => (watch = null));

  /** The cause of the code that ran last, unless the pointer has acted since. Frameworks draw in a later task.
   * @type {Cause | null} */
  let latest = null;
  for (const type of ["pointermove", "pointerup", "dragend"]) addEventListener(type, () => (latest = null), true);
  bus.addEventListener(`${channel}why`, () => tell("cause", Math.ceil(latest?.since ?? now())));

  /** Code of unknown descent, such as an input event or a framework's scheduler, belongs to the watch.
   * @returns {Cause} */
  function descend(delay = 0) {
    if (watch) watch.since ||= now();
    const parent = running ?? { watch, since: now(), hops: 0, delay: 0, repeats: 0 };
    return { ...parent, hops: parent.hops + 1, delay: parent.delay + delay };
  }

  /** Makes `cause` current for this task and the promise reactions that follow it.
   * @param {Cause} cause */
  function enter(cause) {
    latest = cause;
    if (!watch || running === cause) return;
    running = cause;
    void (async () => {
      for (let turn = 0; turn < 24 && running === cause; turn++) await 0;
      if (running === cause) running = null;
    })();
  }

  /** Counts work as open if it descends from the watch. Returns what marks it as done.
   * @param {Cause} cause @param {"pending" | "sleeping"} kind @returns {() => void} */
  function track(cause, kind = "pending") {
    const owner = cause.watch;
    if (!owner || owner !== watch || cause.hops > MAX_CHAIN.hops) return () => {};
    const work = {};
    if (owner[kind].add(work).size === 1) tell(kind, 1);
    return () => {
      if (owner[kind].delete(work) && !owner[kind].size && owner === watch) tell(kind, 0);
    };
  }

  /** @type {(cause: Cause) => () => void} */
  const trackTimer = (cause) => track(cause, cause.delay > MAX_YIELD_DELAY ? "sleeping" : "pending");

  /** @param {Cause} cause @returns {() => void} */
  function trackBriefly(cause) {
    const done = track(cause);
    if (watch && cause.watch === watch) later(done, ANSWER_TIMEOUT);
    return done;
  }

  /** @type {(owner: any, name: string, around: Around) => void} */
  function wrap(owner, name, around) {
    if (owner?.[name]) owner[name] = new NativeProxy(owner[name], { apply: around });
  }

  /** @type {(owner: object, name: string, after: (self: any, value: any) => void) => void} */
  function afterSetting(owner, name, after) {
    const property = Object.getOwnPropertyDescriptor(owner, name);
    if (!property?.set) return;
    wrap(property, "set", (native, self, args) => (apply(native, self, args), after(self, args[0])));
    Object.defineProperty(owner, name, property);
  }

  /** @type {(promise: Promise<any>, cause: Cause, done: () => void) => Promise<any>} */
  const follow = (promise, cause, done) =>
    promise.then(
      (value) => (enter(cause), done(), value),
      (error) => {
        enter(cause);
        done();
        throw error;
      },
    );

  /** @param {Cause} cause */
  const animating = (cause) =>
    !!cause.watch && (cause.watch.loading ? cause.hops <= 3 : now() - cause.watch.since < MAX_ANIMATION_DURATION);

  /** @param {Cause} cause */
  const isActing = (cause) => !!watch && cause.watch === watch && !watch.loading;

  /** The cause of a request that is being sent. */
  function sending() {
    const cause = descend();
    if (isActing(cause)) tell("request");
    return cause;
  }

  /** The frames and short timers that are still to come, by which a script animates. */
  const ticks = new Set();
  /** The timers of the load or the last action that are still to come, and too long for a reply to wait for. */
  const late = new Set();
  bus.addEventListener(`${channel}begin`, () => late.clear());
  /** How many responses are being read to their end. */
  let reading = 0;
  bus.addEventListener(`${channel}ticks`, () => {
    tell("ticking", ticks.size);
    tell("late", late.size);
    tell("reading", reading);
  });

  /** The delay and code of each interval that runs. One that is stopped and set again at once, as the blinking of an
   * editor's caret is on every key, was running already.
   * @type {Map<number, string>} */
  const intervals = new Map();
  let stopped = { source: "", at: 0 };
  /** @type {(delay: number, callback: Function) => string} */
  const sourceOf = (delay, callback) => delay + Function.prototype.toString.call(callback);

  /**
   * @param {string} name @param {string[]} cancellers
   * @param {Map<number, () => void>} waiting What marks each id as done.
   * @param {(cause: Cause, delay: number, callback: Function) => boolean} counts
   */
  function wrapScheduler(name, cancellers, waiting, counts) {
    /** Timers and frames are numbered apart. @param {number} id */
    const tickKey = (id) => (name.startsWith("set") ? id : name + id);
    wrap(window, name, (native, self, [callback, ...rest]) => {
      const delay = typeof rest[0] === "object" ? 0 : Math.max(0, Number(rest[0]) || 0);
      if (typeof callback !== "function") {
        const id = apply(native, self, [callback, ...rest]);
        // Code in a string cannot be followed, and old pages repeat it for ever.
        if (watch && !watch.loading && delay <= MAX_TIMER_DELAY && animating(descend()))
          later(trackTimer(descend(delay)), delay);
        return id;
      }
      const cause = descend(delay);
      const isTick = delay <= MAX_TICK_DELAY && name !== "requestIdleCallback";
      const counted = !!watch && cause.watch === watch && counts(cause, delay, callback);
      let turns = 0;
      /** @this {unknown} @param {unknown[]} args */
      function fire(...args) {
        if (name !== "setInterval") ticks.delete(tickKey(id));
        late.delete(tickKey(id));
        enter(counted ? cause : { ...cause, watch: null });
        try {
          return apply(/** @type {Function} */ (callback), this, args);
        } finally {
          // An interval may be a countdown that clears itself, so it gets a few turns, even if they come late.
          const isEarlyTurn = ++turns < MAX_CHAIN.repeats && turns * delay < MAX_ANIMATION_DURATION;
          const goesOn = name === "setInterval" && !!watch && !watch.loading && (isEarlyTurn || animating(cause));
          if (!goesOn) finish(waiting, id);
        }
      }
      const id = apply(native, self, [fire, ...rest]);
      if (delay > 0 && delay <= MAX_HOLD_DELAY && isActing(cause)) tell("timer", delay);
      if (isTick) ticks.add(tickKey(id));
      if (name === "setInterval") intervals.set(id, sourceOf(delay, callback));
      const isLate = name === "setTimeout" && delay > MAX_TIMER_DELAY && delay <= MAX_LATE_DELAY;
      if (isLate && watch && cause.watch === watch) late.add(id);
      if (counted) waiting.set(id, /Interval|Idle/.test(name) ? track(cause, "sleeping") : trackTimer(cause));
      return id;
    });
    for (const canceller of cancellers) {
      wrap(window, canceller, (native, self, args) => {
        const source = name.startsWith("set") && intervals.get(args[0]);
        if (source && intervals.delete(args[0]) && !waiting.has(args[0])) stopped = { source, at: now() };
        ticks.delete(tickKey(args[0]));
        late.delete(tickKey(args[0]));
        finish(waiting, args[0]);
        return apply(native, self, args);
      });
    }
  }

  /** @type {(waiting: Map<number, () => void>, id: number) => void} */
  function finish(waiting, id) {
    waiting.get(id)?.();
    waiting.delete(id);
  }

  const timers = new Map();
  wrapScheduler("setTimeout", ["clearTimeout"], timers, (cause, delay, callback) => {
    if (delay > MAX_TIMER_DELAY || cause.delay > MAX_CHAIN.delay) return false;
    const source = sourceOf(delay, callback);
    cause.repeats = source === cause.source ? cause.repeats + 1 : 0;
    cause.source = source;
    return cause.watch?.loading ? cause.repeats < 2 : cause.repeats < MAX_CHAIN.repeats || animating(cause);
  });
  wrapScheduler("setInterval", ["clearInterval"], timers, (_, delay, callback) => {
    const isRestarted = now() - stopped.at < MAX_YIELD_DELAY && stopped.source === sourceOf(delay, callback);
    return delay <= MAX_TIMER_DELAY && !isRestarted;
  });
  wrapScheduler("requestAnimationFrame", ["cancelAnimationFrame"], new Map(), (cause) => {
    // Frames are bounded by time, so a long animation must not use up the chain.
    if (!cause.watch?.loading) cause.hops--;
    return animating(cause);
  });
  wrapScheduler("requestIdleCallback", ["cancelIdleCallback"], new Map(), (cause) => cause.hops <= 3);

  wrap(/** @type {any} */ (window).Scheduler?.prototype, "postTask", (native, self, args) => {
    const [promise, delay] = [apply(native, self, args), Number(args[1]?.delay) || 0];
    const cause = descend(delay);
    return delay <= MAX_TIMER_DELAY && cause.delay <= MAX_CHAIN.delay
      ? follow(promise, cause, trackTimer(cause))
      : promise;
  });

  /** @type {WeakMap<object, Cause>} */
  const responses = new WeakMap();
  wrap(window, "fetch", (native, self, args) => {
    const cause = sending();
    const promise = apply(native, self, args).then((/** @type {Response} */ response) => {
      responses.set(response, cause);
      return response;
    });
    return follow(promise, cause, args[1]?.keepalive ? trackBriefly(cause) : track(cause));
  });
  for (const name of ["json", "text", "blob", "arrayBuffer", "formData", "bytes"]) {
    wrap(Response.prototype, name, (native, self, args) => {
      const cause = responses.get(self) ?? descend();
      const [promise, done] = [apply(native, self, args), track(cause)];
      reading++;
      return follow(promise, cause, () => (reading--, done()));
    });
  }
  wrap(ReadableStreamDefaultReader.prototype, "read", (native, self, args) => {
    const cause = responses.get(self) ?? descend();
    responses.set(self, cause);
    const promise = apply(native, self, args);
    return promise instanceof NativePromise ? follow(promise, cause, trackBriefly(cause)) : promise;
  });

  const listen = EventTarget.prototype.addEventListener;
  wrap(XMLHttpRequest.prototype, "send", (native, self, args) => {
    const cause = sending();
    const done = track(cause);
    apply(listen, self, ["readystatechange", () => enter(cause), true]);
    apply(listen, self, ["loadend", done, { once: true }]);
    try {
      return apply(native, self, args);
    } catch (error) {
      done();
      throw error;
    }
  });

  /** @type {Around} */
  function awaitAnswer(native, self, args) {
    const result = apply(native, self, args);
    if (watch) apply(listen, self, ["message", trackBriefly(sending()), { once: true }]);
    return result;
  }
  gateSockets(`tabherd${channel}`, (socket) => awaitAnswer(() => {}, socket, []));
  wrap(WebSocket.prototype, "send", awaitAnswer);
  wrap(Worker.prototype, "postMessage", awaitAnswer);
  wrap(Navigator.prototype, "sendBeacon", (native, self, args) => (sending(), apply(native, self, args)));

  window.EventSource = new NativeProxy(EventSource, {
    construct(native, args, target) {
      const source = Reflect.construct(native, args, target);
      const cause = descend();
      const opened = track(cause);
      apply(listen, source, ["error", opened]);
      apply(listen, source, ["open", () => (apply(listen, source, ["message", trackBriefly(cause)]), opened())]);
      return source;
    },
  });

  /** @type {import("./browser_ui.js").Hook} */
  const lent = {
    wrap,
    ask: (kind, facts) => !dispatch(new Question(`${channel}ask`, { detail: { kind, ...facts }, cancelable: true })),
    on: (topic, listener, options) => apply(listen, bus, [channel + topic, listener, options]),
    awaited: (promise) => follow(promise, descend(), track(descend())),
  };
  redirectBrowserUi(lent);
  standInForFilePickers(lent);

  // The browser reports a download a moment after it was asked for.
  /** @type {any} */ (window).navigation?.addEventListener("navigate", (/** @type {any} */ { downloadRequest }) => {
    if (downloadRequest !== null) trackBriefly(descend());
  });

  wrap(IDBFactory.prototype, "open", (native, self, args) => {
    const request = apply(native, self, args);
    apply(listen, request, ["success", trackBriefly(descend())]);
    return request;
  });
  wrap(IDBDatabase.prototype, "transaction", (native, self, args) => {
    const transaction = apply(native, self, args);
    apply(listen, transaction, ["complete", trackBriefly(descend())]);
    return transaction;
  });
  afterSetting(Document.prototype, "cookie", () => tell("cookie"));
  for (const name of ["set", "delete"]) {
    wrap(window.CookieStore?.prototype, name, (native, self, args) =>
      apply(native, self, args).finally(() => tell("cookie")),
    );
  }

  for (const observer of [IntersectionObserver, ResizeObserver]) {
    wrap(observer.prototype, "observe", (native, self, args) => (tell("observer"), apply(native, self, args)));
  }
  for (const field of [HTMLInputElement, HTMLSelectElement])
    wrap(
      field.prototype,
      "showPicker",
      (native, self, args) => void (apply(native, self, args), tell("picker", 0, self)),
    );
  wrap(Element.prototype, "attachShadow", (native, self, args) => {
    const root = apply(native, self, args);
    tell("shadow", 0, root);
    // Nor is a copy of it seen being made.
    if (root.clonable && root.mode === "closed") tell("declared");
    return root;
  });
  /** @type {Around} */
  function parseMarkup(native, self, args) {
    const isMarkup = (/** @type {any} */ arg) => typeof arg === "string" || arg?.[Symbol.toStringTag] === "TrustedHTML";
    if (/shadowrootmode/i.test(args.filter(isMarkup).join(""))) tell("declared");
    return apply(native, self, args);
  }
  for (const owner of [Element.prototype, ShadowRoot.prototype, Document.prototype, Document]) {
    for (const name of ["setHTMLUnsafe", "parseHTMLUnsafe", "write", "writeln"]) wrap(owner, name, parseMarkup);
  }

  // The bits are those of `Listens` in channel.js.
  /** @type {Record<string, number>} */
  const KINDS = {
    ...{ click: 65, dblclick: 1, mousedown: 33, mouseup: 1, pointerdown: 33, pointerup: 1, contextmenu: 1 },
    ...{ mouseenter: 2, mouseover: 2, pointerenter: 2, pointerover: 2 },
    ...{ keydown: 4, keypress: 4, keyup: 4, wheel: 8, drop: 16, dragover: 16 },
  };
  wrap(EventTarget.prototype, "addEventListener", (native, self, args) => {
    if (args[0] === "focus" || args[0] === "drop") catchEditor(self);
    const kind = KINDS[args[0]];
    if (typeof kind === "number" && args[1]) tell("listener", kind, self ?? window);
    // React listens for this on the document as it mounts.
    else if (args[0] === "selectionchange") tell("framework");
    return apply(native, self, args);
  });
  for (const [type, kind] of Object.entries(KINDS)) {
    for (const owner of [HTMLElement.prototype, SVGElement.prototype, Document.prototype, window]) {
      afterSetting(owner, `on${type}`, (self, handler) => handler && tell("listener", kind, self));
    }
  }

  // An emulated viewport can be larger than its window, which some pages lay themselves out by.
  for (const side of /** @type {const} */ (["Width", "Height"])) {
    const property = { ...Object.getOwnPropertyDescriptor(window, `outer${side}`) };
    wrap(property, "get", (native, self, args) => Math.max(apply(native, self, args), window[`inner${side}`]));
    Object.defineProperty(window, `outer${side}`, property);
  }

  serveEditorModels(channel);

  // jQuery slides and fades by script, which the browser's own list of animations lacks.
  bus.addEventListener(`${channel}finish`, () => {
    const { jQuery } = /** @type {any} */ (window);
    for (const { anim } of [...(jQuery?.timers ?? [])]) {
      if (anim?.duration <= MAX_ANIMATION_DURATION) anim.stop(true);
    }
  });

  // Some libraries keep handlers out of the DOM, so the isolated script asks about them before it walks.
  bus.addEventListener(`${channel}delegates`, () => {
    const { jQuery, __svelte: svelte } = /** @type {any} */ (window);
    if (svelte || "_$DX_DELEGATE" in document) tell("framework");
    for (const root of jQuery?._data && document.body ? [document, document.body] : []) {
      const { click = [], dblclick = [] } = jQuery._data(root, "events") ?? {};
      for (const { selector } of [...click, ...dblclick]) {
        if (!/[.#[]/.test(selector ?? "")) continue;
        for (const element of jQuery(selector).slice(0, 500)) tell("listener", 1, element);
      }
    }
  });
  /** @type {string | undefined} */
  let propsKey;
  bus.addEventListener(`${channel}props`, (event) => {
    const element = /** @type {any} */ (event).relatedTarget;
    if (element.__click || element.$$click) return tell("listener", 1, element);
    if (!propsKey || !element[propsKey]) propsKey = Object.keys(element).find((key) => key.startsWith("__reactProps"));
    const props = propsKey && element[propsKey];
    if (!props) return;
    const press = props.onMouseDown || props.onPointerDown || props.onDoubleClick || props.onContextMenu ? 1 : 0;
    const hover = props.onMouseEnter || props.onMouseOver || props.onPointerEnter ? 2 : 0;
    const kinds = press | hover | (props.onDrop ? 16 : 0);
    if (kinds) tell("listener", kinds, element);
  });
}
