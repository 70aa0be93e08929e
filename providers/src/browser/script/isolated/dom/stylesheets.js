// What the style sheets say that an element's own style does not: where hovering shows something,
// and where they add words.

import { allRoots } from "../channel.js";

const REVEALING = ["display", "visibility", "opacity", "max-height", "height", "left", "transform", "clip"];
const TELLING_SELECTOR = /:hover |::[ab]/;
/** Documentation shows one of these beside each heading. */
const PERMALINK = /headerlink|anchor|permalink|hash-link/;

/** @typedef {{hover: string[], worded: string[]}} Findings */

/** @type {WeakMap<CSSStyleSheet, Findings & {rules: number}>} */
const scannedSheets = new WeakMap();

/** Selectors, each empty if the page has no such rule. */
export const styled = {
  /** Elements that show something else while the pointer is on them. */
  hover: "",
  /** Elements with words in `::before` or `::after`. */
  worded: "",
};

export function scanStylesheets() {
  const sheets = new Set(allRoots().flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]));
  const findings = [...sheets].map(findingsIn);
  styled.hover = [...new Set(findings.flatMap(({ hover }) => hover))].join();
  styled.worded = [...new Set(findings.flatMap(({ worded }) => worded))].join();
}

/** @param {CSSStyleSheet} sheet @returns {Findings} */
function findingsIn(sheet) {
  try {
    const known = scannedSheets.get(sheet);
    if (known?.rules === sheet.cssRules.length) return known;
    const findings = { hover: [], worded: [], rules: sheet.cssRules.length };
    scanRules(sheet.cssRules, "", findings);
    scannedSheets.set(sheet, findings);
    return findings;
  } catch {
    // Another origin's sheet cannot be read.
    return { hover: [], worded: [] };
  }
}

/** @param {CSSRuleList} rules @param {string} outer The selector of the rule that they are nested in. @param {Findings} findings */
function scanRules(rules, outer, findings) {
  // An app has tens of thousands of rules, and each part of one that is read is a new object.
  for (let at = 0, count = rules.length; at < count; at++) {
    const rule = /** @type {CSSStyleRule} */ (rules[at]);
    const own = rule.selectorText;
    if (own === undefined && rule instanceof CSSImportRule && rule.styleSheet) {
      const { hover, worded } = findingsIn(rule.styleSheet);
      findings.hover.push(...hover);
      findings.worded.push(...worded);
    }
    const selector = outer
      ? (own?.replaceAll("&", () => (outer.includes(",") ? `:is(${outer})` : outer)) ?? outer)
      : (own ?? "");
    if (TELLING_SELECTOR.test(selector) && rule.style) noteRule(selector, rule.style, findings);
    const nested = rule.cssRules;
    if (nested?.length && !(rule instanceof CSSKeyframesRule)) scanRules(nested, selector, findings);
  }
}

/** @param {string} selector @param {CSSStyleDeclaration} style @param {Findings} findings */
function noteRule(selector, style, findings) {
  if (selector.includes(":hover") && REVEALING.some((name) => style.getPropertyValue(name))) {
    if (!PERMALINK.test(selector)) findings.hover.push(...ownersIn(selector, /^(.*[^\s>+~]):hover\s*[\s>+~]\s*\S/));
    findings.hover.push(...ownersIn(selector, /:where\(([^()]+)\):hover [*~]/));
  }
  const content = selector.includes("::") ? style.getPropertyValue("content") : "";
  if (content && /(attr|counters?)\(|"[^"]*[\p{L}\p{N}\p{Sc}%✓✔✗✘−-]/u.test(content.replace(/\\\w+/g, "")))
    findings.worded.push(...ownersIn(selector, /^(.+)::(before|after)\s*$/));
}

/** @param {string} selectors @param {RegExp} pattern @returns {string[]} */
const ownersIn = (selectors, pattern) =>
  selectors.split(",").flatMap((selector) => {
    const owner = pattern.exec(selector)?.[1].trim();
    // A selector that was cut inside brackets is accepted alone, but would swallow the ones joined to it.
    const whole = owner?.split(/[([]/).length === owner?.split(/[)\]]/).length;
    return owner && whole && CSS.supports(`selector(${owner})`) ? owner : [];
  });
