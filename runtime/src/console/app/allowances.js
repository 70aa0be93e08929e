// Standing allowances: allowing more of the same for a while, and listing and revoking those.

import { get, isDevice, remove } from "./api.js";
import { h } from "./dom.js";
import { ask } from "./modal.js";
import { badge, chips, field, loaded, smallButton, table, toast } from "./ui.js";
import { capitalize, formatDate, shortUrl } from "./format.js";

/** @import { Allowance, Approval, Term } from "./types.js" */

/** @param {string} effect */
export const effectBadge = (effect) =>
  badge(capitalize(effect), ["delete", "pay", "account"].includes(effect) ? "bad" : "");

/** @param {Approval} approval @param {(term: Term) => Promise<unknown>} allow */
export const askForTerm = ({ agent, subject }, allow) =>
  ask({
    title: "Allow for a while",
    verb: "Allow",
    submit: ({ duration, times }) => allow({ for: duration, times: times ? Number(times) : undefined }),
    body: [
      h("p", h("b", capitalize(subject))),
      h("p", `${agent} may then do the same there again without asking, also with other values and in other rows.`),
      h(
        "div.pair",
        field("For", "duration", { value: "1h", required: true, hint: "Such as 30m, 8h or 2d." }),
        field("At most this often", "times", { type: "number", min: 1, hint: "This one is the first." }),
      ),
    ],
  });

export function allowanceList() {
  const list = loaded(/** @returns {Promise<Allowance[]>} */ async () => (isDevice() ? [] : get("/allowances")));

  /** @param {Allowance} allowance */
  function row({ id, agent, thread, effect, site, subject, shapes, left, expires }) {
    async function revoke() {
      await remove(`/allowances/${id}`);
      toast(`Revoked ${id}.`);
      await list.reload();
    }
    return {
      key: id,
      cells: [
        [h("b", agent), " ", h("span.muted", thread)],
        [h("div", effectBadge(effect), " ", capitalize(subject)), chips(shapes)],
        shortUrl(site),
        left === null ? "No limit" : left,
        formatDate(expires),
        smallButton("Revoke", revoke, `Revoke ${id} of ${agent}`),
      ],
    };
  }

  const columns = ["Agent", "May", "Where", "Times left", "Ends", ""];
  const view = () =>
    list.show((all) => all.length > 0 && [h("h2", "Allowed for a while"), table(columns, all.map(row))]);
  return { view, reload: list.reload, close: list.close };
}
