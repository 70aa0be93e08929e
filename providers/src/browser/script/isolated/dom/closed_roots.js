// Closed shadow roots that came with the markup. No script sees them being made, so the walk notes the
// boxes whose content does not explain them, and the daemon asks the browser about those.

const MAX_CANDIDATES = 200;
const SHADOW_HOST_TAGS = /^(div|span|section|article|aside|header|footer|main|nav|p)$/;
/** Measuring a box's content takes time, so that is kept for the first few of a document. */
let measurementsLeft = 30;

/** @type {Element[]} */
export const hostCandidates = [];
/** @type {WeakSet<Element>} */
const examined = new WeakSet();

/** @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {boolean} empty */
export function noteHostCandidate(element, style, box, empty) {
  const custom = element.localName.includes("-");
  if (
    !custom &&
    !((empty || (measurementsLeft > 0 && element.localName === "div")) && box.height > 12 && box.width > 12)
  )
    return;
  if (examined.has(element) || hostCandidates.length >= MAX_CANDIDATES) return;
  if (!custom && !SHADOW_HOST_TAGS.test(element.localName)) return;
  examined.add(element);
  if (custom || (empty ? style.backgroundImage === "none" : hasUnexplainedSpace(element, style, box)))
    hostCandidates.push(element);
}

/** Whether a plain block has more before or below its content than its padding accounts for.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box */
function hasUnexplainedSpace(element, style, box) {
  if (style.display !== "block" || style.textAlign !== "start" || style.direction !== "ltr") return false;
  measurementsLeft--;
  const range = new Range();
  range.selectNodeContents(element);
  const content = range.getBoundingClientRect();
  const padding = parseFloat(style.paddingTop) + parseFloat(style.paddingBottom);
  return box.height - padding - content.height > 17 || content.left - box.left - parseFloat(style.paddingLeft) > 20;
}
