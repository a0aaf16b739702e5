// The list of leases, held and waiting.

import { byId, setAttribute, setText, showList } from "./dom.js";
import { counted, duration } from "./words.js";

export function showLeases(leases, now, act) {
  byId("lease-section").hidden = !leases.length;
  showList(
    byId("leases"),
    "lease",
    leases,
    (lease) => lease.id,
    (view, { id, user, boards, board_names, wanted, since, ends_by, reason }) => {
      const age = duration(Math.max(Math.round(now - since), 0));
      const limit = ends_by ? `, with at most ${duration(Math.max(Math.round(ends_by - now), 0))} left` : "";
      setText(
        view.text,
        boards
          ? `${user} has had board${wanted > 1 ? "s" : ""} ${boards.map((n) => board_names[n] ?? n).join(", ")} for ${age}${limit}`
          : `${user} asked for ${counted(wanted, "board")} ${age} ago: ${reason}`,
      );
      view.end.onclick = ({ detail }) => detail > 1 || act(`End the lease of ${user}`, "DELETE", `leases/${id}`);
      setAttribute(view.end, "aria-label", `End the lease of ${user}`);
    },
  );
}
