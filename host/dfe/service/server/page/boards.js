// A card for each board.

import { byId, setAttribute, setBadge, setText, showList } from "./dom.js";
import { boardLabel } from "./words.js";

export function showBoards(boards, isAdmin, act) {
  showList(
    byId("boards"),
    "board",
    boards,
    (board) => board.id,
    (view, board) => {
      const address = board.address === board.target ? null : board.address;
      const kind = [board.name && `board ${board.id}`, board.target, board.is_emulated ? "emulated" : "hardware", address];
      setText(view.title, boardLabel(board));
      setBadge(view.state, board.state);
      setText(view.kind, kind.filter(Boolean).join(" · "));
      setText(view.kernels, board.kernels.join(", ") || "–");
      setText(view.users, board.users.join(", ") || "–");
      setText(view.failure, board.failure ?? "");
      showList(
        view.tags,
        "tag",
        board.tags,
        (tag) => tag,
        ({ root }, tag) => setText(root, tag),
      );

      const isOut = board.state === "draining" || board.state === "drained";
      const [deed, method] = isOut ? ["Put back", "DELETE"] : ["Drain", "PUT"];
      const label = `${deed} ${boardLabel(board, "board")}`;
      view.drain.hidden = !isAdmin || board.state === "changing" || board.state === "leaving";
      // The second click of a double click would find the opposite deed on the button.
      view.drain.onclick = ({ detail }) => detail > 1 || act(label, method, `boards/${board.id}/drain`);
      setText(view.drain, deed);
      setAttribute(view.drain, "aria-label", label);
    },
  );
}
