// Lets a click reach only the control that it was meant for. The second click of a double-click does nothing, and a
// control that has just come under the pointer, or has just changed its meaning, takes none for a moment.

/** What acts when it is clicked. A link only shows another screen. */
const CONTROLS = "button, input[type=checkbox]";
/** The usual longest gap in a double-click, and more than a person needs to see that something has changed. */
const HOLD_DURATION = 500;

/** @typedef {{control: Element, label: string | null} | null} Aim */

/** Where the mouse is, or the last tap was. A second tap is not always reported as one. @type {[number, number]} */
let pointer = [-1, -1];
/** @type {Aim} */
let pointed = null;
/** @type {Aim} */
let focused = null;
/** @type {WeakMap<Element, number>} */
const holdTimers = new WeakMap();

/** @param {EventTarget | null} target @returns {Aim} */
function aimAt(target) {
  const control = target instanceof Element && target.closest(CONTROLS);
  return control ? { control, label: control.ariaLabel ?? control.textContent } : null;
}

const underPointer = () => aimAt(document.elementFromPoint(...pointer));

/** @param {Element} control */
function hold(control) {
  clearTimeout(holdTimers.get(control));
  control.ariaDisabled = "true";
  const release = () => (control.ariaDisabled = null);
  holdTimers.set(control, setTimeout(release, HOLD_DURATION));
}

function holdWhatChanged() {
  const [wasPointed, wasFocused] = [pointed, focused];
  [pointed, focused] = [underPointer(), aimAt(document.activeElement)];
  if (pointed && (pointed.control !== wasPointed?.control || pointed.label !== wasPointed.label)) hold(pointed.control);
  if (focused && focused.control === wasFocused?.control && focused.label !== wasFocused.label) hold(focused.control);
}

/** @param {PointerEvent} event */
function followPointer({ clientX, clientY, target }) {
  [pointer, pointed] = [[clientX, clientY], aimAt(target)];
}

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {MouseEvent} event */
function checkClick(event) {
  const isHeld = aimAt(event.target)?.control.ariaDisabled;
  const isSecond = event.detail > 1 && event.target instanceof Element && event.target.closest(`${CONTROLS}, a`);
  if (isHeld || isSecond) drop(event);
}

/** Enter clicks again and again while it is held down. @param {KeyboardEvent} event */
const checkKey = (event) => event.repeat && event.key === "Enter" && aimAt(event.target) && drop(event);

/** @param {Element} root */
export function guardClicks(root) {
  addEventListener("pointermove", followPointer, true);
  addEventListener("pointerdown", followPointer, true);
  addEventListener("scroll", () => (pointed = underPointer()), true);
  addEventListener("focusin", ({ target }) => (focused = aimAt(target)));
  addEventListener("click", checkClick, true);
  addEventListener("keydown", checkKey, true);
  new MutationObserver(holdWhatChanged).observe(root, { subtree: true, childList: true, characterData: true });
}
