// One tab, live: watching it, taking it over, and giving it back.

import { confirmClosing, profileBadges, stepsView, setController, stateBadge, stop, titleOf } from "./activity.js";
import { addressBar } from "./address_bar.js";
import { answerGuard, noteBox } from "./answer_guard.js";
import { isDevice, post, remove } from "./api.js";
import { decide, deedOf, headline } from "./approvals.js";
import { h, redraw } from "./dom.js";
import { exportButton } from "./export.js";
import { icon } from "./icons.js";
import { liveState, isManual } from "./live_state.js";
import { openTabSocket } from "./tab_socket.js";
import { saveLogin } from "./logins.js";
import { pagePrompts } from "./page_prompts.js";
import { sharingPanel } from "./projects.js";
import { createLiveCanvas } from "./live_canvas.js";
import { attempt, button, chips, empty, field, form, iconButton, keyHint, linkButton, toast } from "./ui.js";
import { shortUrl, splitList } from "./format.js";
import { projectOf } from "./wording.js";

/** @import { Approval, Card, WatchedTab, Screen } from "./types.js" */
/** @import { Content } from "./dom.js" */

/** @param {string} title @param {string} tone @param {...Content} content */
const panel = (title, tone, ...content) =>
  h("section.panel.padded", { key: title, class: tone }, h("h2", title), content);

/** The tab from which the person was taken to each popup. @type {Map<string, string>} */
const openers = new Map();

/** @param {string} id @returns {Screen} */
export function watchScreen(id) {
  /** Null once the tab has closed. @type {WatchedTab | null | undefined} */
  let scene;
  let broken = false;
  /** @type {Set<string> | undefined} */
  let knownTabs;
  /** Whose tab it is, or was. @type {string | undefined} */
  let thread;
  const [note, sharing] = [noteBox(), sharingPanel()];
  const [guard, address] = [answerGuard(), addressBar()];
  /** The tab is being given back, and input would take it again. */
  let isLeaving = false;
  /** @param {unknown} manual */
  const send = (manual) => void (isLeaving || socket.send(manual));
  const prompts = pagePrompts(id, send);
  const isHeld = () => scene?.state === "human" || scene?.state === "stopped";
  const size = () => (scene?.viewport ?? "1280x800").split("x").map(Number);
  const live = createLiveCanvas({ send, isHeld, size });
  const socket = openTabSocket(id, {
    onFrame: live.show,
    onBreak() {
      broken = true;
      redraw();
    },
    onNews(news) {
      if (news.failed) toast(news.failed, "bad");
      if (news.done?.copied) attempt(() => navigator.clipboard.writeText(news.done.copied));
      if (news.done) prompts.follow(news.done);
      if (news.done && "keyboard" in news.done) live.followFocus(news.done.keyboard);
      if (!("scene" in news)) return;
      if (scene && news.scene?.note && news.scene.note !== scene.note) toast(news.scene.note);
      [scene, broken] = [news.scene, false];
      if (!scene) socket.close();
      redraw();
    },
  });

  /** Lets the tab take all that was typed before `giveBack` runs. @param {() => Promise<unknown>} giveBack */
  async function leave(giveBack) {
    if (isLeaving) return;
    live.commit();
    isLeaving = true;
    await socket
      .drained()
      .then(giveBack)
      .finally(() => (isLeaving = false));
  }
  /** @param {Approval} approval @param {"allow" | "deny"} answer */
  const handBack = (approval, answer) => leave(() => decide(approval, answer, note));
  const resume = () => leave(() => setController(id, "agent"));

  const handoff = () => liveState.approvals.find(({ tab, kind }) => tab === id && kind === "handoff");

  /** Says why the picture is not live. @param {WatchedTab} scene */
  function veilView({ awake, lent }) {
    /** @param {string} reason @param {Content} [way] */
    const veil = (reason, way) => h("div.overlay.panel.padded", h("p", reason), way);
    if (broken) return veil("The picture has stopped. Reconnecting…");
    if (lent)
      return veil(
        "An agent has this page now. It comes back when the agent closes it.",
        linkButton("Watch it on the wall", "/wall"),
      );
    const reopen = () => send("take");
    return !awake && veil("This tab is parked to save memory.", button("Take over and reopen it", reopen));
  }

  /** @param {WatchedTab} scene @param {Card} card */
  function browserView(scene, card) {
    /** @param {import("./types.js").Tab} tab */
    const tabLink = (tab) =>
      h(
        "a",
        { href: `#/tabs/${tab.id}`, "aria-current": tab.id === id && "page" },
        tab.title || shortUrl(tab.url) || tab.id,
      );
    /** @param {import("./ui.js").Fields} fields */
    function go({ address }) {
      live.showKeyboard("none");
      return post(`/tabs/${id}/address`, { address });
    }
    return h(
      "div.window.panel",
      { class: isHeld() && "held" },
      card.tabs.length > 1 && h("nav.strip", { "aria-label": "Tabs" }, card.tabs.map(tabLink)),
      form(
        { class: "toolbar" },
        go,
        iconButton("back", "Back", () => send("back")),
        iconButton("forward", "Forward", () => send("forward")),
        iconButton("reload", "Reload", () => send("reload")),
        address(scene.url, isDevice()),
        button(icon("zoom"), live.toggleZoom, {
          class: "bare",
          "aria-label": "Zoom in",
          title: "Zoom in",
          "aria-pressed": String(live.isZoomed()),
        }),
        iconButton("keyboard", "Type into the page", () => live.showKeyboard("text")),
      ),
      h("div.stage", live.view(), veilView(scene) || prompts.view(scene)),
    );
  }

  /** @param {WatchedTab} scene @param {Card} card */
  function offerView({ offer, agent }, { tabs }) {
    if (!offer || isDevice()) return null;
    // The offer is the thread's, and a popup may be closing as it is answered.
    const path = `/tabs/${tabs[0].id}/login`;
    // A project's browser is no agent's, so the person says whose login it is.
    const project = projectOf(agent);
    const candidates = liveState.cards.filter((card) => !isManual(card) && card.grants.project === project);
    /** @param {import("./ui.js").Fields} fields */
    const save = ({ username, agents = agent }) =>
      saveLogin(
        offer.site,
        username,
        "The password that you just typed takes the place of the saved one. Do this only if the sign-in worked.",
        (replace) =>
          post(path, { username, replace, agents: splitList(agents) }).then(() => toast(`Saved for ${agents}.`)),
      );
    return panel(
      "Save this login?",
      "you",
      h(
        "p",
        `${project ? "An agent" : agent} could then sign in at ${shortUrl(offer.site)} with your yes, and would never see the password.`,
      ),
      form(
        {},
        save,
        field("User name", "username", { value: offer.username, required: true }),
        project &&
          field("Agents that may use it", "agents", {
            value: [...new Set(candidates.map((card) => card.agent))].join(", "),
            required: true,
          }),
        h(
          "div.actions",
          h("button.button.primary", "Save login"),
          button("Not now", () => remove(path)),
        ),
      ),
    );
  }

  /** @param {Approval} approval */
  function askingView(approval) {
    if (approval.kind !== "handoff")
      return panel(
        "Waiting for you",
        "warn",
        h("p", deedOf(approval)),
        h("p.muted", "You can scroll the page. A click or a key takes over, and withdraws the request."),
        h("div.actions", linkButton("Review", `/approvals/${approval.id}`, { class: "attention" })),
      );
    return panel(
      `${approval.agent} needs you`,
      "warn",
      h("p", deedOf(approval)),
      note.view(),
      h(
        "div.actions",
        guard.button(["Hand back", keyHint("Ctrl+Enter")], () => handBack(approval, "allow"), {
          class: "primary",
          "aria-keyshortcuts": "Control+Enter",
        }),
        guard.button("Decline", () => handBack(approval, "deny")),
      ),
    );
  }

  /** @param {Card} card */
  function controls(card) {
    async function finish() {
      const other = card.tabs.findLast((tab) => tab.id !== id);
      await remove(`/tabs/${id}`);
      location.replace(other ? `#/tabs/${other.id}` : projectOf(card.agent) ? "#/browser" : "#/agents");
    }
    if (isDevice()) return null;
    if (isManual(card))
      return [
        projectOf(card.agent) && linkButton("Hide", "/browser"),
        button("Close this tab", projectOf(card.agent) ? () => confirmClosing(1, finish) : finish, {
          class: "primary",
        }),
      ];
    return [
      !handoff() &&
        (isHeld() || card.stopped
          ? button(["Resume", !card.stopped && keyHint("Ctrl+Enter")], resume, {
              class: "primary",
              "aria-keyshortcuts": !card.stopped && "Control+Enter",
            })
          : button("Take over", () => send("take"), { class: "primary" })),
      exportButton(card.id),
      !card.stopped && button("Stop", () => stop(card), { key: "stop" }),
    ];
  }

  /** A sign-in often goes on in a popup, which the person must be shown. @param {Card} card */
  function followPopups({ tabs }) {
    const popup = tabs.find((tab) => knownTabs && !knownTabs.has(tab.id) && tab.state === "human");
    if (popup && tabs.some((tab) => tab.id === id && tab.state === "human")) {
      openers.set(popup.id, id);
      location.hash = `#/tabs/${popup.id}`;
    }
    knownTabs = new Set(tabs.map((tab) => tab.id));
  }

  const cardNow = () => liveState.cards.find((card) => card.tabs.some((tab) => tab.id === id));

  function view() {
    const card = cardNow();
    const asking = scene && card ? handoff()?.id : undefined;
    for (const part of [guard, note]) part.show(asking);
    // A paired device has the tab only during a hand-off.
    thread ??= card?.id;
    const isHandedOff = liveState.approvals.some((open) => open.thread === thread && open.kind === "handoff");
    if (isDevice() && (thread || broken) && !isHandedOff) location.replace("#/approvals");
    if (scene === null || (!card && broken && liveState.link === "live")) {
      socket.close();
      const held = liveState.cards
        .flatMap((other) => other.tabs)
        .filter((tab) => tab.id !== id && tab.state === "human");
      const opener = held.find((tab) => tab.id === openers.get(id)) ?? held.findLast((tab) => knownTabs?.has(tab.id));
      if (opener) location.replace(`#/tabs/${opener.id}`);
      return [
        h("h1.unseen", `Tab ${id}`),
        empty("browser", "This tab has closed", "", linkButton("Back to the wall", "/wall")),
      ];
    }
    if (!scene || !card) return h("p.muted", "Connecting…");
    followPopups(card);
    const approval = liveState.approvals.find(({ tab }) => tab === id);
    const hint = isManual(card)
      ? "Sign-ins that you make here are kept in this profile."
      : isHeld()
        ? "The agent can neither see nor touch this tab until you give it back."
        : "Click or type in the page to take over.";
    return [
      h(
        "div.heading",
        h("div", h("div.titled", h("h1", titleOf(card)), stateBadge(card), profileBadges([scene])), h("p.muted", hint)),
        h("div.actions", controls(card)),
      ),
      approval?.kind === "handoff" && h("p.notice.warn.above-page", headline(approval), ". Hand back below the page."),
      h(
        "div.watch",
        browserView(scene, card),
        h(
          "div.beside",
          note.unsentView(),
          approval && askingView(approval),
          offerView(scene, card),
          sharing.view(scene, card),
          !isDevice() && [
            card.deeds.length > 0 && panel("Steps", "", stepsView(card.deeds.slice(-14))),
            card.sites.length > 0 && panel("Sites visited", "", chips(card.sites.map(shortUrl))),
          ],
        ),
      ),
    ];
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const [approval, card] = [handoff(), cardNow()];
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !isHeld() || !card || isManual(card)) return;
    event.preventDefault();
    const isInUnsentNote = event.target instanceof Element && event.target.closest(".unsent");
    if (event.repeat || isInUnsentNote || (approval && !guard.admits(event))) return;
    // Someone else may just have stopped it, and so withdrawn the hand-off that this key was meant for.
    if (card.stopped && !approval) return toast(`${card.agent} is stopped. Choose Resume to let it go on.`);
    attempt(() => (approval ? handBack(approval, "allow") : resume()));
  }

  return { view, onKey, close: () => [socket, live, sharing, guard, prompts].forEach((part) => part.close()) };
}
