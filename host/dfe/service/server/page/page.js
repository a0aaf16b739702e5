// Signs in, and keeps the page up to date.

import { Refusal, call, getAll, setToken, token } from "./api.js";
import { showBoards } from "./boards.js";
import { byId, setText } from "./dom.js";
import { isOver } from "./goals.js";
import { MOST_JOBS, showJobs } from "./jobs.js";
import { showLeases } from "./leases.js";
import { showTimeline } from "./timeline.js";
import { counted } from "./words.js";

const PERIOD_MS = 1000;
const main = document.querySelector("main");

let timer;
let isPolling = false;
let isWantedAgain = false;
/** For each older page of jobs that has been opened, the time before which its jobs ended. */
let befores = [];

/** Polls now, or as soon as the poll under way has ended. */
async function refresh() {
  clearTimeout(timer);
  isWantedAgain = isPolling;
  if (isPolling || !token || document.hidden) return;
  isPolling = true;
  try {
    await poll();
  } finally {
    isPolling = false;
    timer = setTimeout(refresh, isWantedAgain ? 0 : PERIOD_MS);
  }
}

async function poll() {
  const usedToken = token;
  const seconds = Number(byId("window").querySelector(":checked").value);
  const [search, before] = [byId("search").value.trim(), befores.at(-1) ?? 0];
  const query = new URLSearchParams({ limit: MOST_JOBS, search, before });
  const answer = await getAll("pool", `jobs?${query}`, `timeline?seconds=${seconds}`, "leases").catch((e) => e);
  if (token !== usedToken) return;
  if (answer.status === 401) return signOut({ isWrong: true });
  showTrouble(answer instanceof Error ? `${explained(answer)} Trying again…` : "");
  // While the pointer or a key is down, nothing may move from under it.
  if (!(answer instanceof Error) && !main.matches(":active")) show(...answer, seconds);
}

function show(pool, jobs, spans, leases, seconds) {
  const { boards, now, you } = pool;
  const quota = you.quota === null ? "" : ` · quota ${counted(you.quota, "board")}`;
  main.hidden = byId("session").hidden = false;
  byId("disk-full").hidden = !pool.is_disk_full;
  byId("no-sandbox").hidden = pool.has_sandbox;
  byId("others-key").hidden = you.is_admin;
  setText(
    byId("summary"),
    `${counted(boards.length, "board")} · policy ${pool.policy} · ${counted(pool.reloads, "load")}`,
  );
  setText(byId("you"), `${you.name}${you.is_admin && you.name !== "admin" ? " (admin)" : ""}${quota}`);
  showBoards(boards, you.is_admin, act);
  showTimeline({ boards, spans, jobs, now, seconds });
  showLeases(leases, now, act);
  const isFiltered = Boolean(byId("search").value.trim() || befores.length);
  showJobs(jobs, now, act, { isFiltered, you: you.name });
  const ended = jobs.filter(isOver);
  byId("newer").hidden = !befores.length;
  byId("older").hidden = ended.length < MOST_JOBS;
  byId("older").onclick = () => turnTo([...new Set([...befores, ended.at(-1).finished])]);
}

function turnTo(times) {
  befores = times;
  refresh();
}

function showTrouble(text) {
  setText(byId("away"), text);
  byId("away").hidden = !text;
  main.classList.toggle("stale", Boolean(text));
}

function explained(error) {
  return error instanceof Refusal ? `The daemon refused: ${error.message}.` : "The daemon does not answer.";
}

async function act(deed, method, path) {
  byId("refusal").hidden = true;
  try {
    await call(method, path);
  } catch (error) {
    const outcome = error instanceof Refusal ? "failed" : "may or may not have taken effect";
    setText(byId("refusal-text"), `“${deed}” ${outcome}. ${explained(error)}`);
    byId("refusal").hidden = false;
  }
  refresh();
}

/** Nothing of one user's view is left for the next. */
function clear() {
  main.hidden = byId("session").hidden = byId("refusal").hidden = true;
  byId("confirm").close();
  byId("token").value = byId("search").value = "";
  befores = [];
  setText(byId("confirm-job"), "");
  showTrouble("");
  showBoards([], false, act);
  showTimeline({ boards: [], spans: [], jobs: [], now: 0, seconds: 1 });
  showLeases([], 0, act);
  showJobs([], 0, act);
}

function signIn(text) {
  setToken(text);
  if (!token) return signOut();
  clear();
  byId("sign-in").hidden = true;
  refresh();
}

function signOut({ isWrong = false } = {}) {
  setToken("");
  clear();
  byId("sign-in").hidden = false;
  byId("wrong-token").hidden = !isWrong;
  byId("token").focus();
}

function signInFromAddress() {
  const given = location.hash.slice(1);
  // Any other fragment, such as #jobs, is a place on the page.
  const isToken = given.startsWith("dfe_");
  if (isToken) history.replaceState(null, "", location.pathname);
  if (isToken || main.hidden) signIn(isToken ? given : token);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byId("token").value);
});
byId("sign-out").addEventListener("click", () => signOut());
byId("dismiss").addEventListener("click", () => (byId("refusal").hidden = true));
byId("search").addEventListener("input", () => turnTo([]));
byId("newer").addEventListener("click", () => turnTo(befores.slice(0, -1)));
byId("window").addEventListener("change", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", signInFromAddress);
signInFromAddress();
