// Finds the PDFs that a page shows without a request for the daemon to intercept: in an `embed` or an `object`, or from
// a `blob:` or `data:` address. The daemon loads them from here.

import { frameNumbers } from "../snapshot/lines.js";
import { pause, queryAllDeep } from "./utils.js";

const MAX_REMEMBERED_PDFS = 8;
/** Less than a frame has to answer in. The download goes on for the next reading. */
const PDF_TIMEOUT = 2500;

/** The blobs that the page has made addresses for.
 * @type {Map<string, Blob>} */
const pdfBlobs = new Map();
/** @type {WeakMap<Element, {address: string, number: number, file?: Promise<Blob | string>}>} */
const shownPdfs = new WeakMap();
/** @type {Map<number, WeakRef<Element>>} */
const pdfElements = new Map();

/** @param {string} address @param {Blob} blob */
export function rememberPdf(address, blob) {
  pdfBlobs.set(address, blob);
  for (const old of [...pdfBlobs.keys()].slice(0, -MAX_REMEMBERED_PDFS)) pdfBlobs.delete(old);
}

/** @param {Element} element @returns {string | undefined} */
export function pdfAddress(element) {
  if (!/^(embed|object|i?frame)$/.test(element.localName)) return;
  const { src = "", data = "", type = "" } = /** @type {HTMLEmbedElement & HTMLObjectElement} */ (element);
  const [address] = (src || data).split("#");
  if (pdfBlobs.has(address) || shownPdfs.get(element)?.address === address) return address;
  if (/^data:application\/pdf/i.test(address)) return address;
  if (/frame/.test(element.localName) || (address.startsWith("http") && frameNumbers.has(element))) return;
  return address && (/pdf/i.test(type) || /\.pdf(\?|$)/i.test(address)) ? address : undefined;
}

/** Whether an `embed` or `object` is read as a frame is.
 * @param {Element} element */
export const holdsDocument = (element) =>
  frameNumbers.has(element) || !!(/** @type {HTMLObjectElement} */ (element).contentWindow) || !!pdfAddress(element);

/** An `object` whose PDF the browser cannot draw is only as large as its fallback.
 * @param {Element} element */
export const isUndrawnPdf = (element) => element.localName === "object" && !!pdfAddress(element);

/** The PDFs that this document shows. */
export function shownPdfList() {
  const elements = queryAllDeep("embed,object,iframe,frame").filter((it) => pdfAddress(it) && it.checkVisibility());
  const isWeb = (/** @type {string} */ address = "") => address.startsWith("http");
  return elements.map((it) => ({ ...contentOf(it), address: isWeb(pdfAddress(it)) ? pdfAddress(it) : "" }));
}

/** What the daemon needs to read what is in a frame's element.
 * @param {Element} element @returns {{frame: number} | {pdf: number}} */
export function contentOf(element) {
  const address = pdfAddress(element);
  if (!address) return { frame: frameNumbers.get(element) ?? -1 };
  let shown = shownPdfs.get(element);
  if (shown?.address !== address) {
    const blob = pdfBlobs.get(address);
    shown = { address, number: pdfElements.size + 1, file: blob && Promise.resolve(blob) };
    shownPdfs.set(element, shown);
    pdfElements.set(shown.number, new WeakRef(element));
  }
  return { pdf: shown.number };
}

/** @param {number} number @returns {Promise<Blob | string>} The file, or why there is none. */
export async function loadPdf(number) {
  const element = pdfElements.get(number)?.deref();
  const shown = element && shownPdfs.get(element);
  if (shown?.number !== number) return "this PDF is no longer on the page";
  const way = shown.address.startsWith("http") ? `; open ${shown.address}` : "";
  shown.file ??= fetch(shown.address)
    .then((response) => (response.ok ? response.blob() : Promise.reject()))
    .catch(() => `this PDF could not be loaded within the page${way}`);
  return Promise.race([shown.file, pause(PDF_TIMEOUT).then(() => `this PDF is still loading${way}`)]);
}
