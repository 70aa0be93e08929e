// The frame around every screen: signing in, the navigation, and which screen an address means.

import { agentsScreen, sitesScreen } from "./agents.js";
import { keepSession, post, remove, session } from "./api.js";
import { approvalsScreen } from "./approvals.js";
import { h, mount, redraw } from "./dom.js";
import { followHerd, herd } from "./live_state.js";
import { icon } from "./icons.js";
import { loginsScreen } from "./logins.js";
import { ask, isAsking, modalView } from "./modal.js";
import { projectsScreen } from "./projects.js";
import { auditScreen, outputsScreen } from "./records.js";
import { runsScreen } from "./runs.js";
import { settingsScreen } from "./settings.js";
import { archivedScreen, tasksScreen } from "./tasks.js";
import { tokensScreen } from "./tokens.js";
import { button, iconButton, reasonOf, snippet, toastsView } from "./ui.js";
import { wallScreen } from "./wall.js";
import { watchScreen } from "./watch.js";

/** @import { Screen } from "./types.js" */
/** @typedef {[name: import("./icons.js").IconName, label: string, open: (id: string, within: string) => Screen]} Place */

/** @type {Place[][]} */
const PLACES = [
  [
    ["wall", "Wall", wallScreen],
    ["approvals", "Approvals", approvalsScreen],
    ["tasks", "Tasks", tasksScreen],
    ["browser", "Project browser", projectsScreen],
  ],
  [
    ["runs", "Runs", runsScreen],
    ["outputs", "Outputs", outputsScreen],
    ["audit", "Audit log", auditScreen],
  ],
  [
    ["agents", "Agents", agentsScreen],
    ["tokens", "Tokens", tokensScreen],
    ["logins", "Saved logins", loginsScreen],
    ["sites", "Trusted sites", sitesScreen],
    ["settings", "Settings", settingsScreen],
  ],
];
/** Screens that have no link of their own, each with the place that it belongs to.
 * @type {Map<string, [string, Place[2]]>} */
const INNER = new Map([
  ["tabs", ["wall", watchScreen]],
  ["archived", ["tasks", archivedScreen]],
]);
const THEME = "tabherd.theme";

/** @type {{address: string, place: Place, screen: Screen} | null} */
let shown = null;
/** @type {(() => void) | null} */
let stopFollowing = null;
let entering = false;
let refusal = "";
/** A narrow screen has room for only the first places until this is set. */
let menuOpen = false;

/** @param {string} pass */
async function enter(pass) {
  history.replaceState(null, "", "#/wall");
  entering = true;
  try {
    keepSession((await post("/console/sessions", { pass })).pass);
    refusal = "";
  } catch (error) {
    refusal = reasonOf(error).split(";")[0] + ".";
  }
  entering = false;
  redraw();
}

/** Opens and closes whatever the address and the session now call for. */
function route() {
  const [, name, id = "", within = ""] = location.hash.split("/").map((part) => part.replace(/[^\w-]/g, ""));
  if (name === "enter") enter(id);
  const admitted = session() && !entering;
  if (shown && (!admitted || shown.address !== location.hash)) {
    shown.screen.close?.();
    [shown, menuOpen] = [null, false];
    if (isAsking()) ask(null);
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  if (!admitted) {
    stopFollowing?.();
    return (stopFollowing = null);
  }
  stopFollowing ??= followHerd();
  const [home, open] = INNER.get(name) ?? [name, undefined];
  const place = PLACES.flat().find(([known]) => known === home) ?? PLACES[0][0];
  return (shown ??= { address: location.hash, place, screen: (open ?? place[2])(id, within) });
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
}

const signOut = () => remove("/console/session").finally(() => keepSession(null));

const brand = () => h("span.brand", {}, h("img", { src: "/console/logo.svg", alt: "" }), "Tabherd");

const entrance = () =>
  h(
    "main.entrance",
    {},
    brand(),
    h("h1", {}, "Sign in from your terminal"),
    refusal && h("p.notice.bad", { role: "alert" }, refusal),
    h("p.muted", {}, "Run this where the daemon runs. It gives you a link that works once."),
    snippet("tabherd console"),
    h("p.muted", {}, "A session lasts for a day, or until the daemon restarts."),
  );

/** @param {Place} current */
function sidebar(current) {
  /** @param {Place} place */
  const link = ([name, label]) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current[0] && "page" },
      icon(name),
      label,
      name === "approvals" && herd.approvals.length > 0 && h("span.count", {}, herd.approvals.length),
    );
  const state = { connecting: "Connecting", live: "Live", broken: "Offline" }[herd.link];
  return h(
    "header.sidebar",
    {},
    brand(),
    h(
      "nav",
      { "aria-label": "Screens", class: menuOpen && "open" },
      PLACES.map((group) => h("div", {}, group.map(link))),
      button([icon("more"), menuOpen ? "Less" : "More"], () => (menuOpen = !menuOpen), {
        class: "bare more",
        "aria-expanded": String(menuOpen),
      }),
    ),
    h(
      "div.foot",
      {},
      h("span.link", { class: herd.link }, state),
      iconButton("theme", "Switch between light and dark", switchTheme),
      iconButton("leave", "Sign out of the console", signOut),
    ),
  );
}

function view() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
  const now = route();
  const waiting = herd.approvals.length ? `(${herd.approvals.length}) ` : "";
  document.title = now ? `${waiting}${now.place[1]} · Tabherd` : "Tabherd";
  if (!now) return !entering && [entrance(), toastsView()];
  const broken = herd.link === "broken";
  const offline = "The daemon does not answer, so what you see may be out of date. Trying again…";
  return [
    h("button.skip.button", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    sidebar(now.place),
    h(
      "main.content",
      { tabindex: -1, class: broken && "stale" },
      (broken ? [offline] : herd.problems).map((text) => h("p.notice.bad", { role: "alert" }, reasonOf(text))),
      h("div.screen", { key: now.address }, now.screen.view()),
    ),
    modalView(),
    toastsView(),
  ];
}

addEventListener("hashchange", redraw);
addEventListener("storage", redraw);
addEventListener("keydown", (event) => isAsking() || shown?.screen.onKey?.(event));
mount(/** @type {Element} */ (document.getElementById("app")), view);
