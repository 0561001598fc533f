// The three views beneath the chart.
function drawCheckpoint(checkpoint) {
  const place = checkpoints.indexOf(checkpoint);
  byId("chosen").selectedIndex = place;
  byId("earlier").ariaDisabled = String(place === 0);
  byId("later").ariaDisabled = String(place === checkpoints.length - 1);
  const about = [
    `${checkpoint.strategy} strategy`,
    isCurrent.has(checkpoint.seq) ? `rewind to ${checkpoint.parent} to undo it` : "rewound",
    checkpoint.fallback && `KeyFacts stood in: ${checkpoint.fallback}`,
  ];
  byId("about-checkpoint").textContent = about.filter(Boolean).join(" · ");
  const replaced = replacedBy(checkpoint);
  const [before, lines] = [replaced.find((item) => item.role === "summary"), linesOf(texts[checkpoint.text])];
  drawSummary(checkpoint, lines, new Set(linesOf(before?.text)));
  const kept = new Set(lines);
  const lost = linesOf(before?.text).filter((line) => !kept.has(line));
  const tag = `${counted(lost.length, "line")} changed or dropped`;
  const earlier = lost.length ? [{ ...before, text: lost.join("\n"), tag }] : [];
  drawReplaced(replaced.filter((item) => item !== before), earlier);
}

const linesOf = (text = "") => text.split("\n").filter((line) => line.trim());

// Lines that were carried over from the summary before are greyed, and can be hidden.
function drawSummary(checkpoint, lines, carried) {
  const summary = contextAt(checkpoint.seq).find((item) => item.role === "summary");
  byId("summary-title").textContent = summary ? `Summary, ${counted(summary.tokens, "token")}` : "Summary";
  byId("has-carried").hidden = !lines.some((line) => carried.has(line));
  const shown = byId("only-new").checked ? lines.filter((line) => !carried.has(line)) : lines;
  fill(byId("summary"), shown, (line) => {
    const made = element("p", line.startsWith("- ") && "bullet", line.replace(/^- /, ""));
    made.classList.toggle("carried", carried.has(line));
    return made;
  });
  const why = summary ? "It has no new line." : "None was written: messages were only clipped or dropped.";
  if (!shown.length) byId("summary").append(element("p", "quiet", why));
}

function drawReplaced(messages, earlier) {
  const clipped = messages.filter((item) => item.tag).length;
  const removed = `Replaced ${counted(messages.length - clipped, "message")}`;
  byId("replaced-title").textContent = clipped ? `${removed}, clipped ${number(clipped)}` : removed;
  fill(byId("replaced"), [...messages, ...earlier], messageCard);
}

function drawContext(seq) {
  const items = contextAt(seq);
  const billed = events[seq].billed ? `, of which ${number(events[seq].billed)} were billed beyond these messages` : "";
  byId("about-context").textContent = `${counted(items.length, "message")} · ${counted(events[seq].tokens, "token")}${billed}`;
  fill(byId("shown"), items, messageCard);
  if (!items.length) byId("shown").append(element("p", "quiet", "The context is empty here."));
}

function branchCard({ tip, from, own }, open) {
  const messages = own.filter((event) => event.role);
  const made = own.filter((event) => event.strategy).length;
  const sizes = [counted(messages.length, "message"), made && counted(made, "checkpoint")];
  const head = element(
    "div",
    "head",
    element("span", "role", tip === newest ? "Current branch" : `Left at #${tip}`),
    element("span", "", tip === newest ? "" : from ? `branches off after #${from}` : "from the start"),
    element("span", "size", sizes.filter(Boolean).join(", ")),
  );
  const track = element("div", "track");
  for (const [first, last] of runsOf(own.map((event) => event.seq))) {
    const piece = track.appendChild(element("span"));
    piece.style.left = `${(100 * (first - 1)) / newest}%`;
    piece.style.width = `${(100 * (last - first + 1)) / newest}%`;
  }
  const asked = messages.findLast((event) => event.role === "user") ?? messages.at(-1);
  return element(
    "article",
    tip === newest ? "branch current" : "branch",
    head,
    track,
    asked && element("div", "text", `${asked.role}: ${texts[asked.text].slice(0, 240)}`),
    button("link", `See the context at #${tip}`, () => open(tip)),
  );
}

function drawBranches(open) {
  fill(byId("tips"), branches, (branch) => branchCard(branch, open));
  if (branches.length < 2) byId("tips").append(element("p", "quiet", "No branch has been left behind."));
}
