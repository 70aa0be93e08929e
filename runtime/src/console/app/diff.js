// Compares two texts word by word.

/** @typedef {{kind: "same" | "del" | "ins", text: string}} Run */

/** Past this many pairs of words, all between the common start and the common end counts as replaced. */
const MAX_PAIRS = 2_000_000;

/** @param {string} text */
const words = (text) => text.match(/\\.|[\p{L}\p{N}]+|[^]/gu) ?? [];

/** The runs that turn `before` into `after`. @param {string} before @param {string} after */
export function diff(before, after) {
  const [old, now] = [words(before), words(after)];
  const shortest = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < shortest && old[start] === now[start]) start++;
  while (start + end < shortest && old.at(-1 - end) === now.at(-1 - end)) end++;
  /** @type {Run[]} */
  const runs = [];
  /** @param {Run["kind"]} kind @param {string} text */
  function add(kind, text) {
    const last = runs.at(-1);
    if (last?.kind === kind) last.text += text;
    else if (text) runs.push({ kind, text });
  }
  add("same", old.slice(0, start).join(""));
  align(old.slice(start, old.length - end), now.slice(start, now.length - end), add);
  add("same", old.slice(old.length - end).join(""));
  return runs;
}

/** Aligns words by their longest common subsequence.
 * @param {string[]} old @param {string[]} now @param {(kind: Run["kind"], text: string) => void} add */
function align(old, now, add) {
  let [i, j, gone, come] = [0, 0, "", ""];
  if (old.length * now.length <= MAX_PAIRS) {
    const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
    for (let a = old.length - 1; a >= 0; a--)
      for (let b = now.length - 1; b >= 0; b--)
        common[a][b] = old[a] === now[b] ? common[a + 1][b + 1] + 1 : Math.max(common[a + 1][b], common[a][b + 1]);
    while (i < old.length && j < now.length) {
      if (old[i] !== now[j]) {
        if (common[i + 1][j] >= common[i][j + 1]) gone += old[i++];
        else come += now[j++];
      } else if (old[i] === " " && gone && come && old[i + 1] !== now[j + 1]) {
        // A space alone is no match, or a rewritten sentence would come out in shreds.
        gone += old[i++];
        come += now[j++];
      } else {
        add("del", gone);
        add("ins", come);
        add("same", old[i++]);
        [j, gone, come] = [j + 1, "", ""];
      }
    }
  }
  add("del", gone + old.slice(i).join(""));
  add("ins", come + now.slice(j).join(""));
}
