// The text that a style sheet adds with `::before` and `::after`.

import { isLegible } from "./contrast.js";
import { counterText, counterValues } from "./counters.js";
import { styled } from "./stylesheets.js";
import { isTransparent } from "./visibility.js";

/** A picture or gradient, a counter, a string, or the slash before the text for screen readers. */
const CONTENT_PART =
  /[\w-]*(?:url|set)\(.*?"\)|counters?\(([^,)]+)(?:, "(.*?)")?(?:, ([\w-]+))?\)|"((?:[^"\\]|\\.)*)"|\//g;

/** Generated text, without the private code points of icon fonts.
 * @param {Element} element @param {import("./counters.js").Pseudo} pseudo
 * @param {boolean} [spoken] As a screen reader says it, and not as it is drawn. @returns {string} */
export function generatedText(element, pseudo, spoken = false) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!/"[^"]|counter/.test(content)) return "";
  if (style.display === "none" || style.visibility !== "visible" || isTransparent(style)) return "";
  let text = "";
  let apart = style.display !== "inline";
  for (const [part, counter, separator, listStyle = "", string = ""] of content.matchAll(CONTENT_PART)) {
    if (part === "/") {
      if (!spoken) break;
      [text, apart] = ["", true];
    } else if (counter) {
      // A gutter that is apart from its code would read as a run of numbers after it.
      if (!element.firstChild && !element.parentElement?.textContent && element.closest("pre")) return "";
      const values = counterValues(element, pseudo, counter).slice(separator === undefined ? -1 : 0);
      text += values.map((value) => counterText(value, listStyle)).join(separator);
    } else {
      text += string.replace(/\\[0-9a-f]+ ?|\p{Co}/gu, " ").replace(/\\(.)/g, "$1");
    }
  }
  if (!text.trim()) return text;
  if (!spoken && !isLegible(element, style, { generated: true })) return "";
  const sides = pseudo === "::before" ? style.marginRight + style.paddingRight : style.marginLeft + style.paddingLeft;
  return apart || /[1-9]/.test(sides) ? ` ${text} ` : text;
}

/** Whether a style sheet adds words to the element. Asking the element itself takes longer.
 * @param {Element} element */
export const hasGeneratedWords = (element) => !!styled.worded && element.matches(styled.worded);
