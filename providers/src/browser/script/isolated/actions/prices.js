// Reads the prices that a person's approval of an action rests on.

import { closest } from "../dom/utils.js";
import { markdownOf } from "../snapshot/markdown.js";
import { proseOf } from "./surroundings.js";
import { rowOf } from "../snapshot/rows.js";

const MAX_PRICE_SCAN_CHARS = 100_000;
const MAX_TOTAL_SCAN_CHARS = 10_000;
const TOTAL_WORDS =
  "total|amount|to pay|due|importe|a pagar|summe|gesamt|betrag|zu zahlen|montant|à payer|importo|totaal|bedrag|" +
  "te betalen|razem|suma|kwota|do zapłaty|итого|всего|сумма|к оплате|合計|総額|金額|合计|总计|總計|金额|应付";

/** The patterns of a sum of money, and of one that is called a total. */
function pricePatterns() {
  const currency = String.raw`(?:\p{Sc}|[円元]|zł|руб|\bkr\b|\b(?:${Intl.supportedValuesOf("currency").join("|")})\b)`;
  const number = String.raw`\d(?:[\d.,' ]{0,20}\d)?`;
  const sum = String.raw`${currency} ?${number}|${number} ?${currency}`;
  return { sum, total: String.raw`(?:${TOTAL_WORDS})\D{0,40}?(?:${sum}|\d[\d.,' ]{0,20}[.,]\d\d(?![.,]?\d))` };
}

/** @param {Element} box A form or a dialog. */
export const showsTotal = (box) =>
  new RegExp(TOTAL_WORDS, "i").test(box.textContent ?? "") &&
  new RegExp(pricePatterns().total, "iu").test(proseOf(box, MAX_TOTAL_SCAN_CHARS));

/** Every sum in the element's form, dialog or row, and every total on the page. Other prices are
 * left out, since a ticker or a carousel would void each yes.
 * @param {Element | null} element @returns {string[]} */
export function pricesAround(element) {
  const { sum, total } = pricePatterns();
  const near = element && (closest(element, "form,dialog,[role=dialog],[role=alertdialog]") ?? rowOf(element)?.element);
  return [
    ...(near ? (shownIn(near).match(new RegExp(sum, "gu")) ?? []) : []),
    ...(shownIn(document.documentElement).match(new RegExp(total, "giu")) ?? []),
  ];
}

/** The text of an element without what is struck out, since an old price would be taken for the total.
 * @param {Element} element */
const shownIn = (element) =>
  markdownOf({ budget: MAX_PRICE_SCAN_CHARS, only: new Set([element]) })
    .lines.map((line) => line.value)
    .join(" ")
    .replace(/~~.*?~~|[*`|]/g, "")
    .replace(/\s+/g, " ");
