// Steps through the chosen items, and sends each verdict as it is given.
import { Player } from "/player.js";

const byId = (id) => document.getElementById(id);
const choice = byId("choice").elements;
const picker = byId("another").querySelector("form");
const clipPlayer = new Player(byId("clip"));
const examplePlayer = new Player(byId("example"));
const NO = "";

let keys = []; // of the items that were in the chosen pile when it was chosen
let position = 0;
let item = null; // the one at `position`, if that is not past the end
let clip = 0;
let example = 0;
let species = [];
let answered = []; // keys, for undoing
let running = null; // the action in hand

async function ask(path, query, options) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("The review has ended, so nothing more is saved. Start `pondear review` again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.problem);
  return answer;
}

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

function showState(state) {
  species = state.species;
  showProblem(state.problems.join(" "));
  for (const option of choice.pile.options) {
    const name = option.value[0].toUpperCase() + option.value.slice(1);
    option.textContent = `${name} (${(state.counts[option.value] ?? 0).toLocaleString("en")})`;
  }
}

function wording(heard, label) {
  return heard === label ? "yes" : heard === NO ? "no" : heard;
}

function clipButton({ confidence, time, heard }, number) {
  const facts = [time, confidence?.toFixed(2), heard === null ? "" : `you said ${wording(heard, item.label)}`];
  const button = Object.assign(document.createElement("button"), { textContent: facts.filter(Boolean).join(" · ") });
  button.append(Object.assign(document.createElement("kbd"), { textContent: number + 1 }));
  button.dataset.key = number + 1;
  button.setAttribute("aria-current", number === clip);
  return button;
}

async function load(player, more = {}) {
  const query = new URLSearchParams({ item: keys[position], clip: item.clips[clip]?.key, ...more });
  const excerpt = await ask("/excerpt", query).catch((error) => ({ problem: error.message }));
  player.show(excerpt, query, choice.top.value);
}

// What cannot be heard cannot be judged.
function enableVerdicts() {
  for (const button of byId("verdicts").children) button.disabled = !item || !clipPlayer.seconds;
}

async function showClip(number) {
  clip = number;
  byId("clips").replaceChildren(...item.clips.map(clipButton));
  await Promise.all([load(clipPlayer), load(examplePlayer, { example })]);
  if (!clipPlayer.seconds) examplePlayer.show({});
  enableVerdicts();
  clipPlayer.play();
}

function showEnd() {
  for (const player of [clipPlayer, examplePlayer]) player.show({});
  byId("done").querySelector("h2").textContent = keys.length ? "That was the last" : "There is nothing to hear";
  enableVerdicts();
}

// Going on after a verdict passes over what another verdict has settled meanwhile.
async function goTo(wanted, passSettled = false) {
  const place = Math.max(0, Math.min(wanted, keys.length));
  const found = place < keys.length ? await ask("/item", { item: keys[place] }) : null;
  if (found && passSettled && found.pile !== choice.pile.value) return goTo(place + 1, true);
  [position, item, example] = [place, found, 0];
  byId("question").hidden = !item;
  byId("done").hidden = Boolean(item);
  if (!item) return showEnd();
  showState(item);
  for (const part of ["label", "place", "status"]) byId(part).textContent = item[part];
  byId("status").className = `state ${item.pile === "to check" ? "warning" : "note"}`;
  byId("position").textContent = `${position + 1} of ${keys.length.toLocaleString("en")}`;
  await showClip(Math.max(0, item.clips.findIndex(({ heard }) => heard !== null)));
}

async function choosePile() {
  const queue = await ask("/queue", { pile: choice.pile.value, label: choice.label.value, site: choice.site.value });
  [keys, answered] = [queue.keys, []];
  showState(queue);
  await goTo(0);
}

async function judge(heard) {
  if (!item || !clipPlayer.seconds) return;
  const query = { item: keys[position], clip: item.clips[clip].key };
  const options = { method: "PUT", headers: { "Content-Type": "application/json" }, body: JSON.stringify(heard) };
  const saved = await ask("/verdict", query, options);
  answered.push(keys[position]);
  showState(saved);
  byId("saved").textContent = `Saved: ${wording(saved.clips[clip].heard, saved.label)}. ${saved.label} is ${saved.status}.`;
  await goTo(position + 1, true);
}

// Of the item on the page if it has a verdict, and else of the last one answered.
async function undo() {
  const key = item?.pile === "checked" ? keys[position] : answered.at(-1);
  if (key === undefined) return;
  const restored = await ask("/verdict", { item: key }, { method: "DELETE" });
  answered = answered.filter((other) => other !== key);
  byId("saved").textContent = `Undone. ${restored.label} is ${restored.status}.`;
  await goTo(keys.indexOf(key));
}

function listMatches() {
  const letters = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
  const typed = picker.species.value.trim();
  const found = species.filter((name) => letters(name).includes(letters(typed)));
  const exact = found.filter((name) => letters(name) === letters(typed));
  const options = [...new Set([...exact, ...found])].map((name) => new Option(name, name));
  if (typed && !exact.length) options.push(new Option(`${typed} (a new species)`, typed));
  picker.matches.replaceChildren(...options);
  picker.matches.selectedIndex = typed ? 0 : -1;
}

function askForSpecies() {
  if (!item || !clipPlayer.seconds) return;
  picker.reset();
  listMatches();
  byId("another").showModal();
}

async function nextExample() {
  if (!item) return;
  await load(examplePlayer, { example: ++example });
  examplePlayer.play();
}

const hearClip = (number) => () => item?.clips[number] && showClip(number);
const ACTIONS = {
  y: () => judge(item?.label),
  n: () => judge(NO),
  b: () => judge("background"),
  a: askForSpecies,
  u: undo,
  " ": () => clipPlayer.toggle(),
  t: () => examplePlayer.toggle(),
  e: nextExample,
  arrowleft: () => goTo(position - 1),
  arrowright: () => goTo(position + 1),
  1: hearClip(0),
  2: hearClip(1),
  3: hearClip(2),
};

// A key that comes while the next item loads is dropped, since it would judge a clip that nobody has heard.
async function act(action) {
  if (running) return;
  document.body.ariaBusy = true;
  running = (async () => action())().catch((error) => showProblem(error.message));
  await running;
  running = null;
  document.body.ariaBusy = false;
}

document.addEventListener("keydown", (event) => {
  const action = ACTIONS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog[open], select")) return;
  event.preventDefault();
  if (!event.repeat) act(action);
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-key]");
  if (button) act(ACTIONS[button.dataset.key]);
  if (button && event.detail) button.blur(); // or Space would press it again
});
byId("choice").addEventListener("change", async (event) => {
  event.target.blur();
  while (running) await running;
  act(event.target === choice.top ? () => item && showClip(clip) : choosePile);
});

picker.species.addEventListener("input", listMatches);
picker.species.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) picker.matches.selectedIndex = Math.max(0, Math.min(picker.matches.selectedIndex + step, picker.matches.length - 1));
});
picker.cancel.addEventListener("click", () => byId("another").close());
picker.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!picker.matches.value) return;
  byId("another").close();
  act(() => judge(picker.matches.value));
});

act(choosePile);
