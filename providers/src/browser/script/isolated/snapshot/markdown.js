// The content of a page as Markdown, for reading rather than acting.

import { childrenOf, lineage, normalizeSpace } from "../dom/utils.js";
import { shadowOf } from "../channel.js";
import { noteHostCandidate } from "../dom/closed_roots.js";
import { withCovers } from "../dom/covers.js";
import { isLegible } from "../dom/contrast.js";
import { listNumber } from "../dom/counters.js";
import { editorIn, isBlockEditor, widgetsIn } from "../editors/kinds.js";
import { verbatimLines } from "../editors/showing.js";
import { listAt } from "../lists/reading.js";
import { fallbackItems } from "./canvas.js";
import { AS_ABOVE, slotsOf } from "./spans.js";
import { FADE_IN_HINT, noteFadeIn } from "../dom/fade_ins.js";
import { generatedText, hasGeneratedWords } from "../dom/generated_content.js";
import { scanStylesheets } from "../dom/stylesheets.js";
import { finishText, gapsAround, isStruck, scriptMarks, spacedText, struckText } from "../dom/typography.js";
import { ligatureOf, symbolName } from "../a11y/icons.js";
import { isUndrawnPdf } from "../dom/pdfs.js";
import { isNativeField, roleOf } from "../a11y/roles.js";
import { withoutSecrets } from "../a11y/secrets.js";
import {
  NEVER_RENDERED,
  clipsOf,
  documentClips,
  hasRoomToShow,
  isBackfaceHidden,
  isTransparent,
  overlaps,
  textReaches,
} from "../dom/visibility.js";
import { checkedState, valueOf } from "../a11y/states.js";
import { declaredRows, gridRows } from "./grids.js";
import { frameFacts } from "./lines.js";

/** @typedef {import("../dom/visibility.js").Clips} Clips */

const BLOCKS = "div,p,pre,ul,ol,table,br,h1,h2,h3,h4,h5,h6,section,article";
/** @type {Record<string, string>} */
const EMPHASIS = { strong: "**", b: "**", em: "*", i: "*", code: "`", kbd: "`" };

const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };

/** @param {import("./walk.js").Extent} extent @param {boolean} [stopsAtLists] At a grid or a virtual list, which the caller goes through. */
export function markdownOf(extent, stopsAtLists = false) {
  const [root = document.body ?? document.documentElement] = extent.only ?? [];
  const verbatim = extent.only && root instanceof Element && verbatimLines(root);
  if (verbatim) return { lines: verbatim, stop: null, list: null };
  scanStylesheets();
  return withCovers(() => {
    const writer = new MarkdownWriter(extent.from === root ? { ...extent, from: null } : extent, stopsAtLists);
    if (root instanceof Element) writer.element(root, documentClips(), "");
    writer.endBlock("");
    return { lines: writer.lines, stop: writer.stop, list: writer.list };
  });
}

/** A row or a cell of a list, which may have been scrolled to above the top of the page.
 * @param {Element} element */
export function markdownOfPart(element) {
  const writer = new MarkdownWriter({ budget: Infinity, only: new Set([element]) }, false);
  writer.element(element, { flow: EVERYWHERE, absolute: EVERYWHERE }, "");
  writer.endBlock("");
  return writer.lines;
}

/** @param {string[]} texts */
export const markdownRow = (texts) => `| ${texts.map((text) => text.replaceAll("|", "\\|")).join(" | ")} |`;

/** The line below a table's header.
 * @param {number} columns */
export const markdownRule = (columns) => `|${" --- |".repeat(columns)}`;

class MarkdownWriter {
  /** @param {import("./walk.js").Extent} extent @param {boolean} stopsAtLists */
  constructor(extent, stopsAtLists) {
    this.extent = extent;
    this.stopsAtLists = stopsAtLists;
    /** The list that it has stopped at.
     * @type {import("../lists/virtual_lists.js").RowList | null} */
    this.list = null;
    this.from = extent.from ?? null;
    this.pathToStart = new Set(this.from ? [this.from, ...lineage(this.from)] : []);
    /** @type {import("./lines.js").Line[]} */
    this.lines = [];
    /** The paragraph being written, and the bullet or hashes that go before it. */
    this.words = "";
    this.marker = "";
    /** Above zero inside a link or a cell, where blocks cannot start. */
    this.inline = 0;
    this.preformatted = 0;
    /** What the element being written has from its parent. */
    this.parent = { struck: false, visible: true, inRow: false };
    this.spent = 0;
    /** @type {Node | null} */
    this.stop = null;
  }

  /** @param {string} value */
  line(value) {
    this.spent += value.length + 1;
    this.lines.push({ depth: 0, role: "", value: withoutSecrets(value) });
  }

  blank() {
    if (this.lines.at(-1)?.value && !this.inline && !this.preformatted) this.line("");
  }

  /** @param {string} indent */
  endBlock(indent) {
    if (this.inline) return void (this.words += " ");
    const words = finishText(this.words);
    if (!words && this.preformatted && this.words.includes("\n")) this.line("");
    this.words = "";
    if (!words) return;
    this.line((this.marker || indent) + (indent ? words.replaceAll("\n", `\n${indent}`) : words));
    this.marker = "";
  }

  /** @param {Element} element @param {Clips} outer @param {string} indent */
  element(element, outer, indent) {
    if (NEVER_RENDERED.has(element.localName)) return;
    const style = getComputedStyle(element);
    if (style.display === "none" || style.contentVisibility === "hidden") return;
    const [visible, transparent] = [style.visibility === "visible", isTransparent(style)];
    if (noteFadeIn(element, style, { transparent, visible, inVisible: this.parent.visible })) {
      this.endBlock(indent);
      this.words += `(unread: a section that ${FADE_IN_HINT})`;
      this.endBlock(indent);
    }
    if (transparent) return;
    if (isBackfaceHidden(element, style)) return;
    const role = roleOf(element);
    const chosen = this.extent.only?.has(element);
    if (role === "navigation" && !this.extent.only) return;
    const box = element.getBoundingClientRect();
    const { own, inner: clips } = chosen ? { own: box, inner: outer } : clipsOf(element, style, box, outer);
    const tag = element.localName;
    const drawn = visible && overlaps(box, own);
    /** @param {string} [inner] */
    const content = (inner = indent) => this.children(element, style, clips, inner, drawn);

    const isEditor = !isBlockEditor(element) && editorIn(element) && drawn;
    const verbatim = isEditor ? verbatimLines(element) : null;
    if (verbatim) {
      this.endBlock(indent);
      if (!this.from) {
        this.spent += verbatim.at(-1)?.value?.length ?? 0;
        this.lines.push(...verbatim);
      }
      return this.children(element, style, clips, indent, false, widgetsIn(element));
    }
    if (tag === "br") return this.preformatted ? void (this.words += "\n") : this.endBlock(indent);
    if (isNativeField(element) || tag === "img" || role === "iframe") {
      if (!drawn || !(hasRoomToShow(element) || isUndrawnPdf(element))) return;
    }
    if (isNativeField(element)) return void (this.words += fieldMarkdown(element));
    const bare = (!element.firstChild || element instanceof SVGElement) && drawn;
    const ligature = drawn && ligatureOf(element) && isLegible(element, style) ? ligatureOf(element) : null;
    const picture =
      (role === "img" && element.getAttribute("alt")) || ligature || (bare ? symbolName(element, box) : "");
    if (picture) this.words += ` ![${picture}]${tag === "img" ? "" : " "}`;
    if (tag === "canvas") return drawn && hasRoomToShow(element) ? this.canvas(element, indent) : undefined;
    if (role === "img" || ligature) return;
    if (role === "iframe") {
      this.endBlock(indent);
      return void this.lines.push({ depth: 0, role: "", ...frameFacts(element), context: true });
    }
    const list = this.stopsAtLists && !this.inline && !this.from && listAt(element, role, style, this.extent.except);
    // A list with no size of its own may still show its rows around it.
    if (list === "pass" || (list && visible && overlaps(clips.flow, hasRoomToShow(element) ? box : clips.flow))) {
      this.endBlock(indent);
      if (list !== "pass") [this.list, this.stop] = [list, element];
      return;
    }
    const size = !this.stopsAtLists && /grid$/.test(role) ? declaredRows(element) : 0;
    if (size && size > gridRows(element).length)
      this.line(`(of ${size} rows, only those in view follow; find one, and read the ref of its region)`);
    const marks = drawn && role !== "link" ? scriptMarks(element, style) : null;
    const isCode =
      tag === "pre" || (tag === "code" && style.display === "block" && style.whiteSpaceCollapse !== "collapse");
    if (!this.preformatted && !this.from && !isCode && !marks && (role === "link" || Object.hasOwn(EMPHASIS, tag))) {
      const raw = this.capture(content);
      const text = normalizeSpace(raw);
      const marked = role === "link" ? `[${text}](${linkAddress(element)})` : EMPHASIS[tag] + text + EMPHASIS[tag];
      this.words += text && text !== "¶" ? `${/^\s/.test(raw) ? " " : ""}${marked}${/\s$/.test(raw) ? " " : ""}` : "";
      return;
    }
    const sideBySide = this.parent.inRow && /^(span|div)$/.test(tag) && !role && !element.querySelector(BLOCKS);
    if (marks || sideBySide || (/^(inline|contents)/.test(style.display) && !(element instanceof SVGTextElement))) {
      // In code, only a line's number is set apart.
      const joined = this.preformatted && !/^\s*\d+\s*$/.test(element.firstChild?.nodeValue ?? "");
      const [before, after] = marks ?? (joined && !sideBySide ? ["", ""] : gapsAround(element, style, box));
      this.words += before;
      content();
      return void (this.words += after);
    }

    this.endBlock(indent);
    const spaced = !indent && /^(p|h\d|ul|ol|dl|pre|table|blockquote)$/.test(tag);
    if (spaced) this.blank();
    if (this.inline) content();
    else if (role === "row" && !this.from && !element.querySelector("table")) this.row(element, clips);
    else if (isCode && !this.preformatted) this.code(content);
    else {
      const bullet = role === "listitem" ? `${listNumber(element, style) || "-"} ` : "";
      const inner = role === "blockquote" ? `${indent}> ` : indent + " ".repeat(bullet.length);
      if (role === "heading") this.marker = `${"#".repeat(Number(element.ariaLevel ?? tag[1]) || 2)} `;
      else if (bullet && !this.from) this.marker = indent + bullet;
      content(inner);
      this.endBlock(inner);
      if (bullet || role === "heading") this.marker = "";
    }
    this.endBlock(indent);
    if (spaced && !this.list) this.blank();
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {Clips} clips @param {string} indent
   * @param {boolean} drawn @param {Node[]} [nodes] */
  children(element, style, clips, indent, drawn, nodes = childrenOf(element)) {
    if (!shadowOf(element)) noteHostCandidate(element);
    const outer = this.parent;
    const [struck, visible] = [isStruck(element, style, outer.struck), style.visibility === "visible"];
    this.parent = { struck, visible, inRow: style.display.endsWith("flex") && style.flexDirection.startsWith("row") };
    const worded = drawn && (!element.firstChild || hasGeneratedWords(element));
    if (worded && !this.from) this.words += generatedText(element, "::before");
    for (const child of nodes) {
      if (this.from && !this.pathToStart.has(child)) continue;
      if (child === this.from) this.from = null;
      const full = this.spent + this.words.length > this.extent.budget * (this.words.trim() ? 2 : 1);
      if (full && !this.inline && !this.from) return void (this.stop = child);
      if (child instanceof Element) {
        this.element(child, clips, indent);
        if (this.pathToStart.has(child)) this.from = null;
        if (this.stop) return;
      } else if (child instanceof Text && visible) {
        if (child.data.trim() && !(isLegible(element, style) && textReaches(child, clips.flow))) continue;
        const text = spacedText(child.data, style.whiteSpaceCollapse, !/\S/.test(this.words));
        this.words += struck ? struckText(text) : text;
      }
    }
    if (worded) this.words += generatedText(element, "::after");
    this.parent = outer;
  }

  /** @param {Element} canvas @param {string} indent */
  canvas(canvas, indent) {
    for (const { role, value } of fallbackItems(canvas)) {
      this.endBlock(indent);
      this.words += role === "row" ? `| ${value} |` : value;
      this.endBlock(indent);
    }
  }

  /** @param {() => void} write @returns {string} What `write` adds to the paragraph. */
  capture(write) {
    const before = this.words;
    this.words = "";
    this.inline++;
    write();
    this.inline--;
    const captured = this.words;
    this.words = before;
    return captured;
  }

  /** @param {() => void} content */
  code(content) {
    this.line("```");
    this.preformatted++;
    content();
    this.endBlock("");
    this.preformatted--;
    this.line("```");
  }

  /** @param {Element} row @param {Clips} clips */
  row(row, clips) {
    const cells = childrenOf(row).filter((cell) => cell instanceof Element && cell.checkVisibility());
    const outer = this.parent;
    this.parent = { ...outer, struck: isStruck(row, getComputedStyle(row), outer.struck), inRow: false };
    const slots = slotsOf(row) ?? cells.map((cell) => ({ cell: /** @type {Element} */ (cell), shows: "own" }));
    const texts = slots.map(({ cell, shows }) => {
      if (shows === "blank" || shows === "above") return shows === "above" ? AS_ABOVE : "";
      return finishText(this.capture(() => this.element(cell, clips, ""))).replaceAll("\n", "<br>");
    });
    this.parent = outer;
    if (!texts.some(Boolean)) return;
    this.line(markdownRow(texts));
    if (row.closest("table,[role=table],[role=grid]")?.querySelector("tr,[role=row]") === row)
      this.line(markdownRule(texts.length));
  }
}

/** @param {Element} field */
function fieldMarkdown(field) {
  const checked = checkedState(field);
  if (checked !== null) return checked === "true" ? "[x] " : "[ ] ";
  const value = valueOf(field);
  return ` ${value} `;
}

/** Addresses on the page's own origin are shortened to their path.
 * @param {Element} link */
function linkAddress(link) {
  const url = URL.parse(link.getAttribute("href") ?? "", document.baseURI);
  if (!url || !/^(https?|mailto|tel):$/.test(url.protocol)) return "";
  if (url.origin !== location.origin) return url.href;
  return url.hash && url.pathname === location.pathname ? url.hash : url.pathname + url.search + url.hash;
}
