// The live page: frames on a canvas, and the mouse, fingers and keyboard turned into the tab's input.

import { paint } from "./thumbnails.js";

/** A finger that moves less than this many pixels taps. */
const MAX_TAP_PIXELS = 8;
const LINE_HEIGHT = 40;
/** Below this scale a page cannot be read, so a screen that narrow starts zoomed in. */
const MIN_READABLE_SCALE = 0.5;
const ZOOMED_SCALE = 0.75;
/** Of 255. Less is the noise of a JPEG. */
const MIN_EDGE_CONTRAST = 40;
const NAMED_KEYS = /^(Enter|Tab|Escape|Backspace|Delete|Insert|Home|End|Page(Up|Down)|Arrow\w+)$/;

/** Where across the picture, from 0 to 1, half of its detail lies to either side. @param {HTMLCanvasElement} canvas */
function middleOfDetail(canvas) {
  const { width, height } = canvas;
  const pixels = canvas.getContext("2d")?.getImageData(0, 0, width, height).data ?? [];
  const edges = [];
  for (let x = 1; x < width; x++)
    for (let y = 0, green = x * 4 + 1; y < height; y += 4, green += width * 16)
      if (Math.abs(pixels[green] - pixels[green - 4]) > MIN_EDGE_CONTRAST) edges.push(x);
  return edges.length ? edges[edges.length >> 1] / width : 0.5;
}

/**
 * @param {object} tab
 * @param {(manual: any) => void} tab.send
 * @param {() => boolean} tab.isHeld Whether a person has control.
 * @param {() => number[]} tab.size The page's width and height.
 */
export function createLiveCanvas({ send, isHeld, size }) {
  const canvas = Object.assign(document.createElement("canvas"), {
    role: "img",
    ariaLabel: "The live page",
    ariaBusy: "true",
  });
  // Only a text field gets pastes, input methods and a phone's keyboard.
  const keys = Object.assign(document.createElement("textarea"), {
    className: "keys",
    spellcheck: false,
    autocomplete: "off",
    autocapitalize: "off",
  });
  keys.ariaLabel = "Keyboard for the live page. Shift+Escape leaves it.";
  const listening = new AbortController();
  const options = { signal: listening.signal, passive: false };

  const viewport = Object.assign(document.createElement("div"), {
    className: "viewport",
    role: "group",
    ariaLabel: "View of the page",
  });
  viewport.append(canvas);
  /** Undefined until the person chooses. @type {boolean | undefined} */
  let zoomed;
  const isZoomed = () => zoomed ?? innerWidth < size()[0] * MIN_READABLE_SCALE;
  /** A zoomed view of a page's empty middle would pass for a blank page. */
  function showDetail() {
    if (isZoomed()) viewport.scrollTo(middleOfDetail(canvas) * canvas.clientWidth - viewport.clientWidth / 2, 0);
  }

  /** @param {string} motion @param {MouseEvent} event @param {object} more */
  function point(motion, event, more = {}) {
    // Before the first picture, a click would land on something that the person has not seen.
    if (canvas.ariaBusy) return;
    const [box, [width, height]] = [canvas.getBoundingClientRect(), size()];
    const mouse = {
      motion,
      x: ((event.clientX - box.left) * width) / box.width,
      y: ((event.clientY - box.top) * height) / box.height,
      button: Math.max(event.button, 0),
      buttons: event.buttons,
      clicks: motion === "move" ? 0 : Math.min(event.detail, 3),
      modifiers: +event.altKey + 2 * +event.ctrlKey + 4 * +event.metaKey + 8 * +event.shiftKey,
    };
    send({ input: { mouse: { ...mouse, ...more } } });
  }

  let pressed = false;
  canvas.addEventListener("mousedown", (event) => {
    event.preventDefault();
    commitAndFocus();
    pressed = !canvas.ariaBusy;
    point("down", event);
  });
  addEventListener(
    "mouseup",
    (event) => {
      if (pressed) point("up", event);
      pressed &&= event.buttons > 0;
    },
    options,
  );
  addEventListener(
    "mousemove",
    (event) => (pressed || (event.target === canvas && isHeld())) && point("move", event),
    options,
  );
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (event.ctrlKey) return;
      event.preventDefault();
      const unit = [1, LINE_HEIGHT, size()[1]][event.deltaMode];
      point("wheel", event, { delta: [event.deltaX * unit, event.deltaY * unit] });
    },
    options,
  );

  /** @type {{x: number, y: number, scrolls: boolean} | null} */
  let finger = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    event.preventDefault();
    finger = event.isPrimary ? { x: event.clientX, y: event.clientY, scrolls: false } : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!finger) return;
    const moved = [finger.x - event.clientX, finger.y - event.clientY];
    if (!finger.scrolls && Math.hypot(...moved) < MAX_TAP_PIXELS) return;
    finger = { x: event.clientX, y: event.clientY, scrolls: true };
    // As on a phone's own browser, the zoomed view moves first, and the page once that is at its edge.
    const before = [viewport.scrollLeft, viewport.scrollTop];
    viewport.scrollBy(moved[0], moved[1]);
    const rest = [viewport.scrollLeft, viewport.scrollTop].map((now, axis) => moved[axis] - (now - before[axis]));
    if (Math.hypot(...rest) >= 1)
      point("wheel", event, { buttons: 0, delta: rest.map((pixels) => (pixels * size()[0]) / canvas.clientWidth) });
  });
  canvas.addEventListener("pointerup", (event) => {
    if (finger && !finger.scrolls) {
      // A phone gives the focus only during a tap. Whether its keyboard opens is known once the page has answered.
      if (document.activeElement !== keys) keys.inputMode = "none";
      commitAndFocus();
      for (const motion of ["down", "up"]) point(motion, event, { clicks: 1, buttons: +(motion === "down") });
    }
    finger = null;
  });
  canvas.addEventListener("pointercancel", () => (finger = null));

  keys.addEventListener("keydown", (event) => {
    const { key, shiftKey, altKey } = event;
    const command = event.ctrlKey || event.metaKey;
    // AltGr, and Option on a Mac, type characters. Those arrive as text.
    const composed = event.isComposing || (altKey && key.length === 1);
    const forTheConsole = (key === "Enter" && command) || (key === "Tab" && !isHeld());
    if (composed || forTheConsole || !(key.length === 1 || NAMED_KEYS.test(key))) return;
    if (command ? key.toLowerCase() === "v" : key === "Insert" && shiftKey) return;
    event.preventDefault();
    commitAndFocus();
    if (key === "Escape" && shiftKey) return document.querySelector("main")?.focus();
    if (command && /^[cx]$/i.test(key)) {
      send("copy");
      if (/x/i.test(key)) send({ input: { key: "Delete" } });
      return;
    }
    const held = [command && "ControlOrMeta", altKey && "Alt", shiftKey && (command || key.length > 1) && "Shift"];
    send({ input: { key: [...held.filter(Boolean), key === " " ? "Space" : key].join("+") } });
  });
  keys.addEventListener("beforeinput", ({ inputType }) => {
    const key = { deleteContentBackward: "Backspace", insertLineBreak: "Enter" }[inputType];
    if (key && !keys.value) send({ input: { key } });
  });
  /** Sends the word that is still being composed, so that it lands in the field that it was typed for. */
  function commit() {
    keys.blur();
    sendText();
  }
  function commitAndFocus() {
    if (keys.value) commit();
    keys.focus({ preventScroll: true });
  }
  function sendText() {
    if (keys.value && keys.value !== "\n") send({ input: { text: keys.value } });
    keys.value = "";
  }
  keys.addEventListener("input", (event) => /** @type {InputEvent} */ (event).isComposing || sendText());
  keys.addEventListener("compositionend", sendText);

  /** @type {Blob | null} */
  let latest = null;
  let painting = false;
  return {
    commit,
    /** @param {string} inputMode */
    showKeyboard(inputMode) {
      keys.inputMode = inputMode;
      keys.focus({ preventScroll: true });
    },
    /** After an input that may have moved the page's focus. @param {string | undefined} inputMode */
    followFocus(inputMode) {
      if (document.activeElement === keys) keys.inputMode = inputMode ?? "none";
    },
    toggleZoom: () => (zoomed = !isZoomed()),
    isZoomed,
    view() {
      const [width, height] = size();
      const wasZoomed = viewport.classList.contains("zoomed");
      viewport.style.setProperty("--ratio", String(width / height));
      viewport.style.setProperty("--zoomed", `${width * ZOOMED_SCALE}px`);
      viewport.tabIndex = isZoomed() ? 0 : -1;
      if (viewport.classList.toggle("zoomed", isZoomed()) && !wasZoomed) requestAnimationFrame(showDetail);
      return [viewport, keys];
    },
    close: () => listening.abort(),
    /** Frames that come while one is being decoded are skipped, all but the last. @param {Blob} frame */
    async show(frame) {
      latest = frame;
      if (painting) return;
      painting = true;
      for (let shown = null; shown !== latest;) await paint(canvas, (shown = latest)).catch(() => {});
      painting = false;
      if (canvas.ariaBusy) requestAnimationFrame(showDetail);
      canvas.removeAttribute("aria-busy");
    },
  };
}
