// Copies the document as markup that draws the same without scripts, for the daemon to redact and print.

import { shadowOf } from "../channel.js";
import { MASK, isSecret, withoutSecrets } from "../a11y/secrets.js";
import { queryAllDeep, wellFormedJson } from "./utils.js";

const MAX_PRINTOUT_CHARS = 16_000_000;
const UNPRINTED = "script,noscript,template,meta,base,link:not([rel~=stylesheet i]),input[type=hidden i]";
const PRINTED_ATTRIBUTES = ["value", "placeholder", "alt", "label", "title", "aria-label", "href"];
const VOID_TAGS = /^(area|br|col|embed|hr|img|input|link|source|track|wbr)$/;

/** @param {string} text */
const escapeMarkup = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** @param {CSSStyleSheet | null} sheet */
const rulesOf = (sheet) => [...(sheet?.cssRules ?? [])].map((rule) => rule.cssText).join("\n");

/** @param {string} css */
const escapeStyle = (css) => css.replaceAll("<", "\\3c ");

/** @param {HTMLCanvasElement} canvas */
function pictureOf(canvas) {
  try {
    return `url(${canvas.toDataURL()})`;
  } catch {
    // It has a picture from another site in it.
    return "none";
  }
}

/** As the daemon's `Printout`. */
export function printout() {
  const facts = { hidesSecrets: false, lacksFrames: false };
  // What a secret field holds may also stand earlier in the page.
  queryAllDeep("input").forEach(isSecret);

  /** @param {string} text */
  function redacted(text) {
    const masked = withoutSecrets(text);
    facts.hidesSecrets ||= masked !== text;
    return masked;
  }

  /** @param {Document | ShadowRoot} root */
  const adoptedStyles = (root) =>
    root.adoptedStyleSheets.map((sheet) => `<style>${escapeStyle(rulesOf(sheet))}</style>`);

  /** @param {Document} source */
  const copyDocument = (source) =>
    `<base href="${escapeMarkup(source.baseURI)}">${copy(source.documentElement)}${adoptedStyles(source).join("")}`;

  /** @param {Node} parent @returns {string} */
  const copyChildren = (parent) => [...parent.childNodes].map(copy).join("");

  /** A frame's nodes have classes of their own, so they are told apart by name.
   * @param {any} node @returns {string} */
  function copy(node) {
    if (node?.nodeType === Node.TEXT_NODE) return escapeMarkup(redacted(node.data));
    if (node?.nodeType !== Node.ELEMENT_NODE || node.matches(UNPRINTED)) return "";
    let tag = node.localName;
    /** @type {string[]} */
    const names = node.getAttributeNames();
    /** @type {Record<string, string | null>} */
    const attributes = Object.fromEntries(names.map((name) => [name, node.getAttribute(name)]));
    let content;
    if (tag === "input") {
      const hidden = !!node.value && (node.type === "password" || isSecret(node));
      facts.hidesSecrets ||= hidden;
      Object.assign(attributes, { value: hidden ? MASK : node.value || null, checked: node.checked ? "" : null });
    } else if (tag === "option") attributes.selected = node.selected ? "" : null;
    else if (tag === "textarea") content = escapeMarkup(redacted(node.value));
    // A library may have put its rules straight into the sheet.
    else if (tag === "style") content = escapeStyle(node.textContent.trim() || rulesOf(node.sheet));
    else if (tag === "canvas") {
      tag = "img";
      attributes.style = `${attributes.style ?? ""};content:${pictureOf(node)}`;
    } else if (tag === "iframe") {
      const inner = node.contentDocument;
      facts.lacksFrames ||= !inner && node.checkVisibility();
      Object.assign(attributes, { src: null, srcdoc: inner ? copyDocument(inner) : "" });
    }
    for (const name of PRINTED_ATTRIBUTES) if (attributes[name]) attributes[name] = redacted(attributes[name]);
    const written = Object.entries(attributes).filter(([name, value]) => value !== null && /^[\w:-]+$/.test(name));
    const start = `<${tag}${written.map(([name, value]) => ` ${name}="${escapeMarkup(value ?? "")}"`).join("")}>`;
    if (VOID_TAGS.test(tag)) return start;
    const root = shadowOf(node);
    const shadow =
      root && `<template shadowrootmode=open>${copyChildren(root)}${adoptedStyles(root).join("")}</template>`;
    return `${start}${shadow ?? ""}${content ?? copyChildren(node)}</${tag}>`;
  }

  const html = copyDocument(document);
  const title = withoutSecrets(document.title).slice(0, 1000);
  return { title, html: html.length > MAX_PRINTOUT_CHARS ? null : html, ...facts };
}

export const printoutFile = () => new Blob([wellFormedJson(printout())]);
