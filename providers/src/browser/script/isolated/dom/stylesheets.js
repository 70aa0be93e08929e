// What the style sheets say that an element's own style does not: where hovering shows something,
// and where they add words or boxes.

import { allRoots } from "../channel.js";

const REVEALING = ["display", "visibility", "opacity", "max-height", "height", "left", "transform", "clip"];
const TELLING_SELECTOR = /:hover |::[ab]/;
/** Documentation shows one of these beside each heading. */
const PERMALINK = /headerlink|anchor|permalink|hash-link/;

/** Selectors, each empty if the page has no such rule. */
export const styled = {
  /** Elements that show something else while the pointer is on them. */
  hover: "",
  /** Elements with words in `::before` or `::after`. */
  worded: "",
  /** Elements with a separator in `::before`, as the steps of a breadcrumb have. */
  parted: "",
  /** Elements with a `::before` or `::after` that is out of the flow. */
  positioned: "*",
};
const FINDING_KINDS = /** @type {(keyof typeof styled)[]} */ (Object.keys(styled));

/** @typedef {Record<keyof typeof styled, string[]>} Findings */

/** @returns {Findings} */
const noFindings = () => ({ hover: [], worded: [], parted: [], positioned: [] });

/** @type {WeakMap<CSSStyleSheet, Findings & {rules: number}>} */
const scannedSheets = new WeakMap();

/** @typedef {Record<string, {version: string, findings: Findings}>} LinkedSheets By address. */
const MAX_REPORTED_SELECTORS = 2000;
/** What earlier documents of this origin found. @type {LinkedSheets} */
let recalled = {};
/** @type {LinkedSheets | undefined} */
let unreported;

/** @param {LinkedSheets} sheets */
export const recallSheets = (sheets) => (recalled = sheets);

/** The linked sheets that have been scanned since the last call, for the daemon to pass on to later documents. */
export function takeScannedSheets() {
  const sheets = unreported;
  unreported = undefined;
  return sheets;
}

export function scanStylesheets() {
  const sheets = new Set(allRoots().flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]));
  const findings = [...sheets].map(findingsIn);
  for (const kind of FINDING_KINDS) styled[kind] = [...new Set(findings.flatMap((found) => found[kind]))].join();
}

/** Asking for the style of a pseudo-element takes longer. @param {Element} element */
export const mayHavePositionedPseudo = (element) =>
  !!styled.positioned && (element.getRootNode() !== document || element.matches(styled.positioned));

/** @param {CSSStyleSheet} sheet @returns {Findings} */
function findingsIn(sheet) {
  try {
    const known = scannedSheets.get(sheet);
    if (known?.rules === sheet.cssRules.length) return known;
    const findings = { ...recallOrScan(sheet), rules: sheet.cssRules.length };
    scannedSheets.set(sheet, findings);
    return findings;
  } catch {
    // Another origin's sheet cannot be read.
    return { ...noFindings(), positioned: ["*"] };
  }
}

/** An earlier document's findings hold if the sheet has come from the browser's cache, and no script has added rules.
 * @param {CSSStyleSheet} sheet @returns {Findings} */
function recallOrScan({ href, cssRules }) {
  const fetched = /** @type {(PerformanceResourceTiming & {deliveryType: string}) | undefined} */ (
    performance.getEntriesByName(href ?? "", "resource").at(-1)
  );
  const version = `${fetched?.decodedBodySize} ${cssRules.length}`;
  if (href && fetched?.deliveryType === "cache" && recalled[href]?.version === version) return recalled[href].findings;
  const findings = noFindings();
  const hasImports = scanRules(cssRules, "", findings);
  if (href && fetched && !hasImports && Object.values(findings).flat().length <= MAX_REPORTED_SELECTORS)
    (unreported ??= {})[href] = { version, findings };
  return findings;
}

/** Says whether they import another sheet.
 * @param {CSSRuleList} rules @param {string} outer The selector of the rule that they are nested in. @param {Findings} findings */
function scanRules(rules, outer, findings) {
  let hasImports = false;
  // An app has tens of thousands of rules, and each part of one that is read is a new object.
  for (let at = 0, count = rules.length; at < count; at++) {
    const rule = /** @type {CSSStyleRule} */ (rules[at]);
    const own = rule.selectorText;
    if (own === undefined && rule instanceof CSSImportRule && rule.styleSheet) {
      hasImports = true;
      const imported = findingsIn(rule.styleSheet);
      for (const kind of FINDING_KINDS) findings[kind].push(...imported[kind]);
    }
    const selector = outer
      ? (own?.replaceAll("&", () => (outer.includes(",") ? `:is(${outer})` : outer)) ?? outer)
      : (own ?? "");
    if (TELLING_SELECTOR.test(selector) && rule.style) noteRule(selector, rule.style, findings);
    const nested = rule.cssRules;
    if (nested?.length && !(rule instanceof CSSKeyframesRule)) scanRules(nested, selector, findings);
  }
  return hasImports;
}

/** @param {string} selector @param {CSSStyleDeclaration} style @param {Findings} findings */
function noteRule(selector, style, findings) {
  if (selector.includes(":hover") && REVEALING.some((name) => style.getPropertyValue(name))) {
    if (!PERMALINK.test(selector)) findings.hover.push(...ownersIn(selector, /^(.*[^\s>+~]):hover\s*[\s>+~]\s*\S/));
    findings.hover.push(...ownersIn(selector, /:where\(([^()]+)\):hover [*~]/));
  }
  if (/::[ab]/.test(selector) && style.position === "absolute") {
    const owners = ownersIn(selector, /^(.+)::(before|after)\s*$/);
    const isUnderstood = owners.length === selector.match(/::[ab]/g)?.length && !selector.includes(":scope");
    findings.positioned.push(...(isUnderstood ? owners : ["*"]));
  }
  const content = selector.includes("::") ? style.getPropertyValue("content") : "";
  if (/^"\s*[›»·•|/→>–—,:]\s*"$/.test(content)) findings.parted.push(...ownersIn(selector, /^(.+)::before\s*$/));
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
