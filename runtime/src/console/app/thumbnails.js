// The wall's pictures. They are fetched one at a time and only while in view, those of busy agents first.

import { request } from "./api.js";

/** A page may change while its agent does nothing. */
const IDLE_REFRESH = 5000;
const POLL_INTERVAL = 200;

export function thumbnails() {
  /** @type {Map<string, {canvas: HTMLCanvasElement, wanted: string | null, shown: string | null, at: number}>} */
  const kept = new Map();
  let open = true;

  /** @param {HTMLElement} element */
  function inView(element) {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  async function refreshOne() {
    for (const [tab, { canvas }] of kept) if (!canvas.isConnected) kept.delete(tab);
    const due = [...kept].filter(
      ([, { canvas, wanted, shown, at }]) =>
        wanted && inView(canvas) && (wanted !== shown || Date.now() - at > IDLE_REFRESH),
    );
    const [next] = due.sort(([, a], [, b]) => a.at - b.at);
    if (!next || document.hidden) return false;
    const [tab, entry] = next;
    Object.assign(entry, { shown: entry.wanted, at: Date.now() });
    const jpeg = await (await request("GET", `/tabs/${tab}/thumbnail`)).blob();
    if (jpeg.size) await paint(entry.canvas, jpeg);
    return true;
  }

  (async () => {
    while (open) {
      if (!(await refreshOne().catch(() => false))) await new Promise((wake) => setTimeout(wake, POLL_INTERVAL));
    }
  })();

  return {
    close: () => void (open = false),
    /** @param {string} tab @param {string | null} wanted Changes when the page may have. Null keeps the last picture. */
    of(tab, wanted) {
      const entry = kept.get(tab) ?? { canvas: document.createElement("canvas"), wanted, shown: null, at: 0 };
      kept.set(tab, Object.assign(entry, { wanted }));
      return entry.canvas;
    },
  };
}

/** @param {HTMLCanvasElement} canvas @param {Blob} jpeg */
export async function paint(canvas, jpeg) {
  const picture = await createImageBitmap(jpeg);
  const { width, height } = picture;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d")?.drawImage(picture, 0, 0);
  picture.close();
}
