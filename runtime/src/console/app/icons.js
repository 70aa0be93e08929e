// Icons, as SVG outlines on a grid of 20.

import { h } from "./dom.js";

const OUTLINES = {
  wall: "M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z",
  approvals: "M10 2.5 16 5v5c0 3.5-2.5 6-6 7.5C6.5 16 4 13.5 4 10V5zM7.5 10l2 2 3-4",
  tasks: "M3 3.5h14v13H3zM6.5 7v6M10 7v3M13.5 7v4.5",
  browser: "M2.5 4h15v12h-15zM2.5 7.5h15",
  runs: "M6 3.5 16 10 6 16.5z",
  schedules: "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0zM10 6v4l2.5 2",
  outputs: "M10 3v9M6 8.5l4 4 4-4M3.5 16.5h13",
  flows: "M3 3.5h6v4H3zM11 12.5h6v4h-6zM6 7.5v7h5",
  history: "M3.5 10a6.5 6.5 0 1 0 2-4.7L3.5 7.5M3.5 3.5v4h4M10 7v3.5l2 1.5",
  allowances: "M2.5 10.5l3.5 3.5 7-8M10 13.5l.5.5 7-8",
  databases: "M4 5c0-3 12-3 12 0s-12 3-12 0v10c0 3 12 3 12 0V5M4 10c0 3 12 3 12 0",
  secrets: "M10 4v12M4.8 7l10.4 6M15.2 7 4.8 13",
  audit: "M4 5h12M4 10h12M4 15h7",
  agents: "M4 7h12v9H4zM10 7V3.5M7.5 11v1M12.5 11v1",
  tokens: "M10 10a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0zM10 10h7v3M14 10v2",
  logins: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  sites: "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0zM3 10h14M10 3c-4 4-4 10 0 14 4-4 4-10 0-14",
  settings: "M3 6h14M3 14h14M7 3.5v5M13 11.5v5",
  back: "M16 10H4M9 5l-5 5 5 5",
  forward: "M4 10h12M11 5l5 5-5 5",
  reload: "M16 10a6 6 0 1 1-2-4.5L16 7M16 3v4h-4",
  keyboard: "M2.5 5h15v10h-15zM6 8.5h.1M10 8.5h.1M14 8.5h.1M7 12h6",
  zoom: "M14 9A5 5 0 1 1 4 9a5 5 0 0 1 10 0zM12.5 12.5 17 17M7 9h4M9 7v4",
  devices: "M6 2.5h8v15H6zM9.5 15h1",
  theme: "M16.5 11.5a6.5 6.5 0 1 1-8-8 6 6 0 0 0 8 8z",
  leave: "M8 3.5H4v13h4M8 10h9M13.5 6.5 17 10l-3.5 3.5",
  more: "M3.5 5.5h13M3.5 10h13M3.5 14.5h13",
};

/** @typedef {keyof typeof OUTLINES} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: OUTLINES[name] }));
