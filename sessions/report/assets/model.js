// The session's data, and what can be worked out from it.
const data = JSON.parse(document.getElementById("data").textContent);
const { texts, links } = data;
const events = [{ kind: "start", parent: 0, link: -1, tokens: 0, size: 0, saved: 0 }, ...data.events];
events.forEach((event, seq) => (event.seq = seq));
const newest = events.length - 1;
const checkpoints = events.filter((event) => "strategy" in event);

const number = (value) => value.toLocaleString("en");
const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

function linksTo(last) {
  const chain = [];
  for (let at = last; at >= 0; at = links[at][0]) chain.push(links[at]);
  return chain.reverse();
}

function itemsTo(last) {
  return linksTo(last).flatMap(([, , items]) =>
    items.map(([seq, role, text, tokens, clipped]) => {
      const tag = clipped ? "clipped" : seq === null && !["system", "memory"].includes(role) ? "stand-in" : "";
      return { seq, role, text: texts[text], tokens, tag };
    }),
  );
}

const contextAt = (seq) => itemsTo(events[seq].link);

function stored(seq) {
  const { role, kind, text } = events[seq];
  const asides = { checkpoint: "summary", rewind: "note" };
  return { seq, role: role ?? (text === undefined ? kind : (asides[kind] ?? kind)), text: texts[text] ?? "" };
}

function pathTo(tip) {
  const path = [];
  for (let seq = tip; seq; seq = events[seq].parent) path.push(events[seq]);
  return path.reverse();
}

// For each message, the replies for which memory quoted it.
const quotedFor = new Map();
for (const { seq, quoted = [] } of events) {
  for (const [source] of quoted) (quotedFor.get(source) ?? quotedFor.set(source, []).get(source)).push(seq);
}

// The stored messages that a checkpoint took out of the window, or shortened.
function replacedBy(checkpoint) {
  const seqsAt = (seq) => linksTo(events[seq].link).flatMap(([, seqs]) => seqs);
  const kept = new Set(seqsAt(checkpoint.seq));
  const isClipped = new Set(checkpoint.clipped);
  for (const item of contextAt(checkpoint.parent)) if (item.tag === "clipped") isClipped.delete(item.seq);
  return seqsAt(checkpoint.parent)
    .filter((seq) => !kept.has(seq) || isClipped.has(seq))
    .map((seq) => ({ ...stored(seq), tag: kept.has(seq) ? "clipped" : "" }));
}

// The current branch, then each one that was left, newest first. Each has the events that are in
// none before it; one with no message of its own only passed through.
function findBranches() {
  const taken = new Set([0]);
  const found = [];
  for (let tip = newest; tip > 0; tip--) {
    const own = [];
    let from = tip;
    for (; !taken.has(from); from = events[from].parent) {
      taken.add(from);
      own.push(events[from]);
    }
    own.reverse();
    if (tip === newest || own.some((event) => event.role || event.strategy)) found.push({ tip, from, own });
  }
  return found;
}

const branches = findBranches();
const isCurrent = new Set([0, ...(branches[0]?.own ?? []).map((event) => event.seq)]);

// Ascending seqs, as [first, last] runs.
function runsOf(seqs) {
  const runs = [];
  for (const seq of seqs) {
    if (runs.at(-1)?.[1] === seq - 1) runs.at(-1)[1] = seq;
    else runs.push([seq, seq]);
  }
  return runs;
}
