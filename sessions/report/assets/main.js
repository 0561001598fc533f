// The page shows one view of one event, and keeps both in its address: #context/42.
const tabs = [...document.querySelectorAll("[role=tab]")];
const viewOf = (tab) => tab.getAttribute("aria-controls");
let chosen = newest;
let saving;

function go(view, seq = chosen) {
  const checkpoint = checkpoints.findLast((each) => each.seq <= seq) ?? checkpoints[0];
  chosen = view === "checkpoints" && checkpoint ? checkpoint.seq : Math.min(newest, Math.max(0, seq));
  for (const tab of tabs) {
    const isOpen = viewOf(tab) === view;
    tab.ariaSelected = String(isOpen);
    tab.tabIndex = isOpen ? 0 : -1;
    byId(viewOf(tab)).hidden = !isOpen;
  }
  byId("point").value = byId("seq").value = chosen;
  byId("point").ariaValueText = `Event ${chosen}, ${counted(events[chosen].tokens, "token")}`;
  pointAt(chosen);
  if (view === "context") drawContext(chosen);
  if (view === "checkpoints" && checkpoint) drawCheckpoint(checkpoint);
  clearTimeout(saving); // browsers limit how often an address may change
  saving = setTimeout(() => history.replaceState(null, "", `#${view}/${chosen}`), 200);
}

function goToAddress() {
  const [, view, seq] = location.hash.match(/^#(checkpoints|context|branches)\/(\d+)$/) ?? [];
  const isCompressed = checkpoints.some((each) => isCurrent.has(each.seq));
  const last = checkpoints.findLast((each) => isCurrent.has(each.seq))?.seq ?? newest;
  go(view ?? (isCompressed ? "checkpoints" : "context"), view ? Number(seq) : last);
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

for (const { seq, parent, tokens } of checkpoints) {
  const sizes = `${number(events[parent].tokens)} → ${number(tokens)} tokens`;
  byId("chosen").add(new Option(`#${seq} · ${sizes}`));
}
const step = (by) => {
  const next = checkpoints[byId("chosen").selectedIndex + by];
  if (next) go("checkpoints", next.seq);
};
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
byId("chosen").onchange = byId("only-new").onchange = () => step(0);
byId("checkpoint").hidden = !checkpoints.length;
byId("no-checkpoints").hidden = checkpoints.length > 0;

byId("point").oninput = ({ target }) => go("context", target.valueAsNumber);
byId("seq").onchange = ({ target }) => go("context", Math.round(target.valueAsNumber) || 0);
chart.onpointermove = (pointer) => pointAt(seqUnder(pointer));
chart.onpointerleave = () => pointAt(chosen);
chart.onclick = (pointer) => {
  const seq = seqUnder(pointer);
  go(events[seq].strategy ? "checkpoints" : "context", seq);
};
addEventListener("hashchange", goToAddress);

drawChart();
drawBranches((seq) => {
  go("context", seq);
  byId("seq").focus();
});
goToAddress();
byId("compare").onchange = () => {
  drawChart();
  pointAt(chosen);
};
new ResizeObserver(byId("compare").onchange).observe(chart);
