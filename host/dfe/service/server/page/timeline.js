// Which job had which board: a lane for each, with the past on the left and a little future for deadlines.

import { byId, describe, percent, setAttribute, setColour, setText, showList } from "./dom.js";
import { allowedSeconds, isOver } from "./goals.js";
import { boardLabel, duration } from "./words.js";

const PAST_STEPS = 6;
const FUTURE_STEPS = 1;
const STEPS = PAST_STEPS + FUTURE_STEPS;
// The widest label of a deadline, in timeline.css, and a gap.
const FLAG_PX = 170;
const LEAST_LABELLED_PX = 28;

export function showTimeline({ boards, spans, jobs, now, seconds }) {
  const stepSeconds = seconds / PAST_STEPS;
  const axis = {
    now,
    widthPx: byId("ticks").clientWidth,
    placeOf: (time) => (time - now + seconds) / (stepSeconds * STEPS),
  };
  showTicks(stepSeconds);
  const byBoard = new Map(boards.map((board) => [board.id, []]));
  for (const span of spans) if ((span.end ?? now) > now - seconds) byBoard.get(span.board)?.push(span);
  showList(
    byId("lanes"),
    "lane",
    boards,
    ({ id }) => id,
    (view, board) => {
      setText(view.label, boardLabel(board));
      setAttribute(view.label, "title", boardLabel(board));
      setAttribute(view.root, "aria-label", boardLabel(board));
      showSpans(view, byBoard.get(board.id), axis);
    },
  );
  showDeadlines(jobs, axis);
}

function showTicks(stepSeconds) {
  showList(
    byId("ticks"),
    "tick",
    Array(STEPS + 1).keys(),
    (step) => step,
    (view, step) => {
      const ahead = step - PAST_STEPS;
      view.root.style.left = percent(step / STEPS);
      view.root.classList.toggle("now", !ahead);
      setText(
        view.label,
        ahead ? `${ahead < 0 ? "−" : "+"}${duration(Math.abs(ahead) * stepSeconds)}` : "now",
      );
    },
  );
}

/** Jobs that share a board's slots divide its lane. Each gets a `row`, and a `group` that counts its rows. */
function stacked(spans) {
  let group = { ends: [] };
  return spans.map((span) => {
    if (span.kind !== "job") return { span, row: 0, group: { ends: [span.end] } };
    const isFree = (end) => end <= span.start;
    if (group.ends.every(isFree)) group = { ends: [] };
    const free = group.ends.findIndex(isFree);
    const row = free < 0 ? group.ends.length : free;
    group.ends[row] = span.end ?? Infinity;
    return { span, row, group };
  });
}

function showSpans(lane, spans, { now, widthPx, placeOf }) {
  const items = stacked(spans.sort((a, b) => a.start - b.start || a.job - b.job));
  lane.root.style.setProperty("--rows", Math.max(1, ...items.map(({ group }) => group.ends.length)));
  const keyOf = ({ span, row }) => (span.kind === "gap" ? "gap" : `${span.kind} ${span.start} ${span.job ?? row}`);
  showList(lane.track, "span", items, keyOf, ({ root, label }, { span, row, group }) => {
    const left = Math.max(placeOf(span.start), 0);
    const width = placeOf(span.end ?? now) - left;
    const rows = group.ends.length;
    Object.assign(root.style, {
      left: percent(left),
      width: percent(width),
      top: percent(row / rows),
      height: percent(1 / rows),
    });
    setAttribute(root, "class", `span ${span.kind === "job" && span.job === null ? "other" : span.kind}`);
    if (span.job !== null) setColour(root, span.job);
    const whose = span.job === null ? `A job of ${span.user}` : `${span.name} (#${span.job} · ${span.user})`;
    const [short, long] = {
      job: [span.name ?? span.user, whose],
      load: ["", `Load: ${whose}`],
      lease: [`lease · ${span.user}`, `Leased to ${span.user}`],
      gap: ["not recorded", "Not recorded"],
    }[span.kind];
    setText(label, width * widthPx < LEAST_LABELLED_PX ? "" : short);
    describe(
      root,
      span.end === null ? `${long}, until now` : `${long}, for ${duration(span.end - span.start)}`,
    );
  });
}

function showDeadlines(jobs, { now, widthPx, placeOf }) {
  const all = jobs
    .filter((job) => job.goal && job.state !== "cancelled" && job.state !== "failed")
    .map((job) => ({ job, due: job.arrived + allowedSeconds(job) }))
    .map((one) => ({ ...one, place: placeOf(one.due) }))
    .sort((a, b) => isOver(a.job) - isOver(b.job) || a.due - b.due);
  // Of those beyond the right edge only the next is shown, at the edge.
  const next = all.find(({ job, place }) => place > 1 && !isOver(job));
  const shown = all.filter((one) => one === next || (one.place >= 0 && one.place <= 1));
  const flagsPx = [];
  showList(
    byId("deadlines"),
    "deadline",
    shown,
    ({ job }) => job.id,
    ({ root, label }, { job, due, place }) => {
      const when =
        due > now ? `due in ${duration(Math.ceil(due - now))}` : `due ${duration(Math.ceil(now - due))} ago`;
      const atPx = Math.min(place, 1) * widthPx;
      const hasRoom = atPx > FLAG_PX / 2 && flagsPx.every((px) => Math.abs(px - atPx) > FLAG_PX);
      if (hasRoom) flagsPx.push(atPx);
      root.style.left = percent(place);
      root.classList.toggle("beyond", place > 1);
      setColour(root, job.id);
      setText(label, hasRoom ? job.name : "");
      describe(root, `${job.name} (#${job.id}), ${when}`);
    },
  );
}
