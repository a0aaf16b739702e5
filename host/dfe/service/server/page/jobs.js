// The table of jobs.

import { call } from "./api.js";
import { byId, percent, setAttribute, setBadge, setColour, setText, showList } from "./dom.js";
import { allowedSeconds, goalText, isOver, verdict } from "./goals.js";
import { counted, duration } from "./words.js";

/** Of unfinished jobs, and as many again of those that have ended. */
export const MOST_JOBS = 100;

export function showJobs(jobs, now, act, { isFiltered = false, you = "" } = {}) {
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
      const [said, error] = [job.verdict, job.error?.message ?? ""];
      const refusal = job.promised || said.startsWith("promised") || error.includes(said) ? "" : said;
      setText(view.refusal, refusal);
      setText(view.reason, job.reason === refusal ? "" : job.reason);
      setText(view.error, error);
      showPrinted(view, job, job.user === you);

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

/** The text is fetched only while it is open, and again when it has grown. */
function showPrinted(view, job, isOwn) {
  view.printed.hidden = !(isOwn && job.printed_bytes);
  setText(view.printedSize, view.printed.hidden ? "" : `Printed ${counted(job.printed_bytes, "byte")}`);
  view.printed.ontoggle = async () => {
    if (!view.printed.open || view.isFetching || view.shownBytes === job.printed_bytes) return;
    view.isFetching = true;
    // After a failure, the next poll tries again.
    const status = await call("GET", `jobs/${job.id}`).catch(() => null);
    view.isFetching = false;
    if (status) setText(view.printedText, status.printed);
    view.shownBytes = status?.printed_bytes;
  };
  view.printed.ontoggle();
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
