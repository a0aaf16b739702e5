// The table of jobs.

import { byId, percent, setAttribute, setBadge, setColour, setText, showList } from "./dom.js";
import { allowedSeconds, goalText, isOver, verdict } from "./goals.js";
import { duration } from "./words.js";

/** Of unfinished jobs, and as many again of those that have ended. */
export const MOST_JOBS = 100;

export function showJobs(jobs, now, act, { isFiltered = false } = {}) {
  byId("job-table").hidden = !jobs.length;
  byId("no-jobs").hidden = jobs.length > 0 || isFiltered;
  byId("no-match").hidden = jobs.length > 0 || !isFiltered;
  setText(byId("job-counts"), countsText(jobs));
  showList(
    byId("jobs"),
    "job",
    jobs,
    (job) => job.id,
    (view, job) => {
      setColour(view.root, job.id);
      setText(view.name, job.name);
      setAttribute(view.name, "title", job.name);
      setText(view.owner, `#${job.id} · ${job.user}`);
      setBadge(view.state, job.state);
      setText(view.goal, job.goal ? goalText(job.goal) : "best effort");
      setBadge(view.verdict, verdict(job, now));
      setText(view.offer, job.offer && !job.promised ? `offer: ${goalText(job.offer)}` : "");
      showProgress(view, job, now);
      setText(view.refusal, job.promised ? "" : (job.verdict ?? ""));
      setText(view.reason, !job.promised && job.reason === job.verdict ? "" : job.reason);
      setText(view.error, job.error?.message ?? "");

      // A hidden button would send the focus back to the top of the page.
      if (isOver(job) && document.activeElement === view.cancel) view.root.focus({ preventScroll: true });
      view.cancel.hidden = isOver(job);
      view.cancel.onclick = () => askToCancel(job, act);
      setAttribute(view.cancel, "aria-label", `Cancel job ${job.id}`);
    },
  );
}

function countsText(jobs) {
  const ended = jobs.filter(isOver).length;
  const unfinished = jobs.length - ended;
  return jobs.length ? `${unfinished < MOST_JOBS ? "" : "the oldest "}${unfinished} unfinished · ${ended} ended` : "";
}

function showProgress(view, job, now) {
  const done = job.state === "done" ? 1 : job.work_done / (job.size || 1);
  view.workBar.style.width = percent(done);
  const hundredths = Math.min(Math.floor((100 * job.work_done) / (job.size || 1)), 99);
  setText(view.work, `${job.state === "done" ? 100 : hundredths}% done`);

  const elapsed = (job.finished ?? now) - job.arrived;
  const used = Math.max(elapsed, 0);
  const allowed = job.goal && allowedSeconds(job);
  view.timeTrack.classList.toggle("unlimited", !job.goal);
  view.timeTrack.classList.toggle("overrun", Boolean(job.goal) && used > allowed);
  view.timeBar.style.width = percent(allowed ? used / allowed : 0);
  if (elapsed < 0 && !isOver(job)) setText(view.time, `arrives in ${duration(-elapsed)}`);
  else setText(view.time, job.goal ? `${duration(used)} of ${duration(allowed)}` : duration(used));
}

// Rows shift as jobs come and go, so a click may land on another job than was meant.
function askToCancel(job, act) {
  const dialog = byId("confirm");
  setText(byId("confirm-job"), `#${job.id} · ${job.user} · ${job.name}`);
  byId("keep").onclick = () => dialog.close();
  byId("confirm-cancel").onclick = () => {
    dialog.close();
    act(`Cancel job ${job.id}`, "POST", `jobs/${job.id}/cancel`);
  };
  dialog.showModal();
}
