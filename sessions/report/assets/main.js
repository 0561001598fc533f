// The page shows one view of one event, and keeps both in its address: #context/42.
const tabs = [...document.querySelectorAll("[role=tab]")];
const viewOf = (tab) => tab.getAttribute("aria-controls");
const checkpointAt = (seq) => checkpoints.findLast((each) => each.seq <= seq) ?? checkpoints[0];
const DRAW = {
  checkpoints: (seq) => checkpoints.length && drawCheckpoint(checkpointAt(seq)),
  context: drawContext,
  branches: drawBranch,
  search: drawSearch,
};
const drawn = {}; // what each view shows. It isn't drawn again for that, so it keeps its place.
const scrolled = {};
let [view, chosen] = ["", newest];
let saving;

const subject = () => (view === "search" ? byId("query").value : chosen);
const address = () => `#${view}/${encodeURIComponent(String(subject()).toWellFormed())}`;

function show(next, seq) {
  scrolled[view] = scrollY;
  [view, chosen] = [next, Math.min(newest, Math.max(0, seq))];
  for (const tab of tabs) {
    const isOpen = viewOf(tab) === view;
    tab.ariaSelected = String(isOpen);
    tab.tabIndex = isOpen ? 0 : -1;
    byId(viewOf(tab)).hidden = !isOpen;
  }
  byId("point").value = byId("seq").value = chosen;
  byId("point").ariaValueText = `Event ${chosen}, ${counted(events[chosen].size, "token")}`;
  pointAt(chosen);
  if (drawn[view] === subject()) return scrollTo(0, scrolled[view]);
  DRAW[view]((drawn[view] = subject()));
}

// Back undoes each step. A run of small ones, such as a drag or typing, counts as one.
function go(next, seq = chosen, { isSmall = false } = {}) {
  const continues = isSmall && saving;
  if (saving && !continues) history.replaceState(null, "", address());
  clearTimeout(saving);
  saving = null;
  show(next, seq);
  if (!continues && location.hash !== address()) history.pushState(null, "", address());
  if (isSmall) saving = setTimeout(() => ((saving = null), history.replaceState(null, "", address())), 600);
}

function showAddress() {
  clearTimeout(saving);
  saving = null;
  const [, next, rest] = location.hash.match(/^#(checkpoints|context|branches|search)\/(.*)$/) ?? [];
  if (next === "search") {
    byId("query").value = new URLSearchParams(`q=${rest}`).get("q");
    return show(next, chosen);
  }
  const last = checkpoints.findLast((each) => isCurrent.has(each.seq));
  if (!next) return show(last ? "checkpoints" : "context", last?.seq ?? newest);
  const isNew = drawn[next] !== Number(rest);
  show(next, parseInt(rest) || 0);
  if (next === "branches" && isNew) byId("branch").querySelector(".marked")?.scrollIntoView({ block: "center" });
}

tabs.forEach((tab, at) => {
  tab.onclick = () => go(viewOf(tab));
  tab.onkeydown = (pressed) => {
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[pressed.key];
    if (to === undefined) return;
    pressed.preventDefault();
    tabs.at(to).focus();
    tabs.at(to).click();
  };
});

for (const { seq, before, after } of checkpoints) {
  byId("chosen").add(new Option(`#${seq} · ${number(before)} → ${number(after)} tokens`));
}
const step = (by) => {
  const next = checkpoints[byId("chosen").selectedIndex + by];
  if (next) go("checkpoints", next.seq);
};
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
byId("chosen").onchange = () => step(0);
byId("only-new").onchange = () => DRAW.checkpoints(chosen);
drawCheckpointNote();

byId("point").oninput = ({ target }) => go("context", target.valueAsNumber, { isSmall: true });
byId("seq").onchange = ({ target }) => go("context", Math.round(target.valueAsNumber) || 0);
byId("query").oninput = () => go("search", chosen, { isSmall: true });
chart.onpointermove = (pointer) => pointAt(seqUnder(pointer));
chart.onpointerleave = () => pointAt(chosen);
chart.onclick = (pointer) => {
  const seq = seqUnder(pointer);
  go(events[seq].strategy ? "checkpoints" : "context", seq);
};
addEventListener("hashchange", showAddress);

drawChart();
drawBranches();
showAddress();
byId("compare").onchange = () => {
  drawChart();
  pointAt(chosen);
};
new ResizeObserver(byId("compare").onchange).observe(chart);
