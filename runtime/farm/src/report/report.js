// The report's search: a scenario stays if it has every word that was typed.

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const matches = /** @type {HTMLElement} */ (document.getElementById("matches"));

/** What is searched. The listing of a failure's page is not, since it has the app's whole menu. */
const SEARCHED = ":scope > summary > *, .steps .tag, code, p, details:not(.page) > pre";

const scenarios = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".scenario"))].map(
  (element) => {
    const texts = [...element.querySelectorAll(SEARCHED)].map((part) => part.textContent);
    return { element, text: texts.join("\n").toLowerCase() };
  },
);

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().match(/\S+/g) ?? [];
  for (const { element, text } of scenarios) element.hidden = !words.every((word) => text.includes(word));
  const found = scenarios.filter(({ element }) => !element.hidden).length;
  matches.textContent = words.length ? `${found} of ${scenarios.length} match` : "";
});
