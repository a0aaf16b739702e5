// Where a job stands against its goal.

import { duration, rate } from "./words.js";

export const isOver = (job) => job.state !== "queued" && job.state !== "running";

/** From its arrival. A throughput is a deadline too, since the job's size is known. */
export const allowedSeconds = ({ goal, size }) =>
  goal.throughput ? size / goal.throughput : goal.deadline_s;

export const goalText = (goal) =>
  goal.throughput ? `at ${rate(goal.throughput)}` : `in ${duration(goal.deadline_s)}`;

export function verdict(job, now) {
  if (!job.goal || job.state === "cancelled") return "";
  if (isOver(job)) return job.met ? "met" : "missed";
  if (now > job.arrived + allowedSeconds(job)) return "late";
  return job.promised ? "promised" : job.verdict ? "not promised" : "not judged";
}
