// The project browser: the person's own tabs in a project's profile, and what of it agents may reach.

import { askForAddress } from "./agents.js";
import { get, post, request } from "./api.js";
import { h } from "./dom.js";
import { liveState } from "./live_state.js";
import { confirmFirst } from "./modal.js";
import { button, heading, linkButton, loaded, offerUndo, smallButton, toast } from "./ui.js";
import { shortUrl } from "./format.js";
import { projectOf } from "./wording.js";

/** @import { Card, Tab, WatchedTab, Screen } from "./types.js" */
/** @typedef {{origins: string[], local: boolean}} Sharing */
/** @typedef {{name: string, agent: string, sharing: Sharing}} Project */

const LOOPBACK = /^(localhost|.*\.localhost|127(\.\d+){3}|\[::1\])$/;

function projects() {
  const list = loaded(/** @returns {Promise<Project[]>} */ () => get("/projects"));
  /** @param {Project} project @param {string | null} origin Null for every local site. @param {boolean} shared */
  const share = ({ name }, origin, shared = true) =>
    request("PATCH", `/projects/${name}/sharing`, { origin, shared }).then(list.reload);
  /** @param {Project} project @param {string | null} origin */
  async function unshare(project, origin) {
    await share(project, origin, false);
    offerUndo(`Stopped sharing ${origin ? shortUrl(origin) : "all local sites"}.`, () => share(project, origin));
  }
  return { list, share, unshare };
}

/** A list that leads to another project's screen, if there are several. @param {string} project @param {string} screen */
export function projectChooser(project, screen) {
  const list = loaded(/** @returns {Promise<Project[]>} */ () => get("/projects"), 10_000);
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => (location.hash = `#/${screen}/${target.value}`);
  /** @param {string} name */
  const option = (name) => h("option", { key: name, selected: name === project }, name);
  const view = () =>
    list.show((all) => {
      const names = new Set([...all.map(({ name }) => name), project]);
      return names.size > 1 && h("select", { "aria-label": "Project", onchange }, [...names].map(option));
    });
  return { view, close: list.close };
}

/** For the side of the watch screen, when its tab is in a project browser. */
export function sharingPanel() {
  /** @type {ReturnType<typeof projects> | undefined} */
  let known;

  /** @param {WatchedTab} scene @param {Card} card */
  function view(scene, card) {
    const url = URL.parse(scene.url);
    if (!projectOf(card.agent) || !url?.protocol.startsWith("http")) return null;
    const { list, share, unshare } = (known ??= projects());
    const [origin, isLocal] = [url.origin, LOOPBACK.test(url.hostname)];
    return list.show((all) => {
      const project = all.find(({ agent }) => agent === card.agent);
      if (!project) return null;
      const { origins, local } = project.sharing;
      const how = isLocal && local ? "local" : origins.includes(origin) && "origin";
      const reach = how === "local" ? "every site on this machine" : shortUrl(origin);
      return h(
        "section.panel.padded",
        { class: how && "good" },
        h("h2", how ? "Shared with agents" : "Only you can use this site"),
        h("p", `Agents of ${project.name} ${how ? "can" : "cannot"} open ${reach} with your sign-in.`),
        h(
          "div.actions",
          how
            ? button("Stop sharing", () => unshare(project, how === "local" ? null : origin))
            : [
                button("Share with agent", () => share(project, origin), {
                  class: "primary",
                }),
                isLocal && button("Share all local sites", () => share(project, null)),
              ],
        ),
      );
    });
  }

  return { view, close: () => known?.list.close() };
}

/** @param {Tab} tab */
const tabRow = ({ id, title, url }) =>
  h(
    "li",
    { key: id },
    h("span", h("b", title), " ", shortUrl(url)),
    linkButton("Show", `/tabs/${id}`, { class: "small" }),
  );

/** @returns {Screen} */
export function projectsScreen() {
  const { list, unshare } = projects();

  /** @param {Project} project */
  function projectView(project) {
    const { name, agent, sharing } = project;
    const tabs = liveState.cards.filter((card) => card.agent === agent).flatMap((card) => card.tabs);
    /** @param {string} what @param {() => unknown} stop */
    const shared = (what, stop) =>
      h("li", { key: what }, h("span", what), smallButton("Stop sharing", stop, `Stop sharing ${what}`));
    const reset = () =>
      confirmFirst(
        `Reset the profile of ${name}?`,
        "It is signed out of every site, and agents lose their tabs in it. What you chose to share stays shared.",
        "Reset profile",
        async () => {
          await post(`/projects/${name}/reset`);
          toast("The profile is empty again.");
        },
      );
    return h(
      "section.panel.padded",
      { key: name },
      h(
        "div.top",
        h("h2", name),
        h(
          "div.actions",
          button("Open a tab", () => askForAddress(agent), { class: "primary" }),
          button("Reset profile", reset),
        ),
      ),
      h("h3", "Your tabs"),
      tabs.length ? h("ul.rows", tabs.map(tabRow)) : h("p.muted", "None is open."),
      h("h3", "Shared with its agents"),
      sharing.local || sharing.origins.length
        ? h(
            "ul.rows",
            sharing.local && shared("All local sites", () => unshare(project, null)),
            sharing.origins.map((origin) => shared(origin, () => unshare(project, origin))),
          )
        : h("p.muted", "Nothing. Open a site, sign in, and choose Share with agent."),
    );
  }

  const lead = "Sign in once yourself, then share just that site with the project's agents.";
  return {
    view: () => [heading("Project browser", lead), list.show((all) => all.map(projectView))],
    close: list.close,
  };
}
