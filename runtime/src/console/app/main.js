// The app's shell: signing in, the navigation, and routing from an address to a screen.

import { agentsScreen, sitesScreen } from "./agents.js";
import { allowancesScreen } from "./allowances.js";
import { isDevice, saveSession, post, remove, session } from "./api.js";
import { approvalsScreen } from "./approvals.js";
import { auditScreen } from "./audit.js";
import { guardClicks } from "./click_guard.js";
import { devicesScreen, stopScreen } from "./devices.js";
import { h, mount, redraw } from "./dom.js";
import { flowsScreen } from "./flows.js";
import { historyScreen } from "./history.js";
import { subscribe, liveState } from "./live_state.js";
import { icon } from "./icons.js";
import { loginsScreen } from "./logins.js";
import { ask, confirmFirst, isAsking, modalView } from "./modal.js";
import { projectsScreen } from "./projects.js";
import { outputsScreen } from "./records.js";
import { runsScreen } from "./runs.js";
import { schedulesScreen } from "./schedules.js";
import { settingsScreen } from "./settings.js";
import { archivedScreen, tasksScreen } from "./tasks.js";
import { tokensScreen } from "./tokens.js";
import { button, errorNotice, iconButton, reasonOf, snippet, toastsView } from "./ui.js";
import { wallScreen } from "./wall.js";
import { watchScreen } from "./watch.js";
import { databasesScreen, secretsScreen } from "./workspace.js";

/** @import { Screen } from "./types.js" */
/** @typedef {[name: import("./icons.js").IconName, label: string, open: (id: string, within: string) => Screen]} NavItem */

/** @type {NavItem[][]} */
const NAV_ITEMS = [
  [
    ["wall", "Wall", wallScreen],
    ["approvals", "Approvals", approvalsScreen],
    ["tasks", "Tasks", tasksScreen],
    ["browser", "Project browser", projectsScreen],
  ],
  [
    ["history", "History", historyScreen],
    ["runs", "Runs", runsScreen],
    ["flows", "Flows", flowsScreen],
    ["schedules", "Schedules", schedulesScreen],
    ["outputs", "Outputs", outputsScreen],
    ["audit", "Audit log", auditScreen],
  ],
  [
    ["agents", "Agents", agentsScreen],
    ["tokens", "Tokens", tokensScreen],
    ["devices", "Devices", devicesScreen],
    ["allowances", "Allowances", allowancesScreen],
    ["logins", "Saved logins", loginsScreen],
    ["sites", "Trusted sites", sitesScreen],
    ["databases", "Databases", databasesScreen],
    ["secrets", "Secrets", secretsScreen],
    ["settings", "Settings", settingsScreen],
  ],
];
/** @type {NavItem[][]} */
const DEVICE_NAV_ITEMS = [
  [
    ["approvals", "Approvals", approvalsScreen],
    ["wall", "Agents", stopScreen],
  ],
];
const navItems = () => (isDevice() ? DEVICE_NAV_ITEMS : NAV_ITEMS);
/** Screens that have no link of their own, each with the navigation item that it belongs to.
 * @type {Map<string, [string, NavItem[2]]>} */
const SUBSCREENS = new Map([
  ["tabs", ["wall", watchScreen]],
  ["archived", ["tasks", archivedScreen]],
]);
const THEME_KEY = "tabherd.theme";

/** @type {{address: string, navItem: NavItem, screen: Screen} | null} */
let shown = null;
/** @type {(() => void) | null} */
let unsubscribe = null;
let signingIn = false;
let refusal = "";
/** A narrow screen has room for only the first places until this is set. */
let menuOpen = false;

/** @param {string} pass */
async function signIn(pass) {
  history.replaceState(null, "", "#/");
  signingIn = true;
  try {
    // The first bracket of a user agent names the device, as in "iPhone; CPU iPhone OS 18_1".
    const name = /\(([^)]*)/.exec(navigator.userAgent)?.[1];
    saveSession((await post("/console/sessions", { pass, name })).pass);
    refusal = "";
  } catch (error) {
    refusal = `${reasonOf(error)}.`;
  }
  signingIn = false;
  redraw();
}

/** Opens and closes whatever the address and the session now call for. */
function route() {
  // What follows a `?` is the screen's own.
  const [address] = location.hash.split("?");
  const [, name, id = "", within = ""] = address.split("/").map((part) => part.replace(/[^\w-]/g, ""));
  if (name === "enter") signIn(id);
  const admitted = session() && !signingIn;
  if (shown && (!admitted || shown.address !== address)) {
    shown.screen.close?.();
    [shown, menuOpen] = [null, false];
    if (isAsking()) ask(null);
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  if (!admitted) {
    unsubscribe?.();
    return (unsubscribe = null);
  }
  unsubscribe ??= subscribe();
  const [home, open] = SUBSCREENS.get(name) ?? [name, undefined];
  const navItem =
    navItems()
      .flat()
      .find(([known]) => known === home) ?? navItems()[0][0];
  return (shown ??= { address, navItem, screen: (open ?? navItem[2])(id, within) });
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(THEME_KEY)) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, system === "dark" ? "light" : "dark");
}

const signOut = () =>
  confirmFirst("Sign out of the console?", "To get back in, you need a new link from the terminal.", "Sign out", () =>
    remove("/console/session").finally(() => saveSession(null)),
  );

const brand = () => h("span.brand", h("img", { src: "/console/logo.svg", alt: "" }), "Tabherd");

const signInView = () =>
  h(
    "main.entrance",
    brand(),
    h("h1", "Sign in from your terminal"),
    refusal && errorNotice(refusal),
    h("p.muted", "Run this where the daemon runs. It gives you a link that works once."),
    snippet("tabherd console"),
    h("p.muted", "A session lasts for a day, or until the daemon restarts. To keep a phone signed in, pair it once:"),
    snippet("tabherd console --pair"),
  );

/** @param {NavItem} current */
function sidebar(current) {
  /** @param {NavItem} navItem */
  const link = ([name, label]) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current[0] && "page" },
      icon(name),
      label,
      name === "approvals" && liveState.approvals.length > 0 && h("span.count", liveState.approvals.length),
    );
  const state = { connecting: "Connecting", live: "Live", broken: "Offline" }[liveState.link];
  return h(
    "header.sidebar",
    brand(),
    h(
      "nav",
      { "aria-label": "Screens", class: menuOpen && "open" },
      navItems().map((group) => h("div", group.map(link))),
      !isDevice() &&
        button([icon("more"), menuOpen ? "Less" : "More"], () => (menuOpen = !menuOpen), {
          class: "bare more",
          "aria-expanded": String(menuOpen),
        }),
    ),
    h(
      "div.foot",
      h("span.link", { class: liveState.link }, state),
      iconButton("theme", "Switch between light and dark", switchTheme),
      iconButton("leave", "Sign out of the console", signOut),
    ),
  );
}

function view() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
  const now = route();
  const waiting = liveState.approvals.length ? `(${liveState.approvals.length}) ` : "";
  document.title = now ? `${waiting}${now.navItem[1]} · Tabherd` : "Tabherd";
  if (!now) return !signingIn && [signInView(), toastsView()];
  const broken = liveState.link === "broken";
  const offline = "The daemon does not answer, so what you see may be out of date. Trying again…";
  return [
    h("button.skip.button", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    sidebar(now.navItem),
    h(
      "main.content",
      { tabindex: -1, class: broken && "stale" },
      (broken ? [offline] : liveState.problems).map((text) => errorNotice(reasonOf(text))),
      h("div.screen", { key: now.address }, now.screen.view()),
    ),
    modalView(),
    toastsView(),
  ];
}

addEventListener("hashchange", redraw);
addEventListener("storage", redraw);
addEventListener("keydown", (event) => isAsking() || shown?.screen.onKey?.(event));
guardClicks(document.body);
mount(/** @type {Element} */ (document.getElementById("app")), view);
