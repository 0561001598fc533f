// The views of a checkpoint and of a context.
function drawCheckpointNote() {
  const erased = events.filter((event) => event.erased).length;
  const note = erased ? `A redaction erased ${counted(erased, "checkpoint")}, with any summary.` : "";
  byId("checkpoint").hidden = !checkpoints.length;
  byId("no-checkpoints").textContent = note || (checkpoints.length ? "" : "Nothing has been compressed in this session.");
}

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
  drawReplaced(checkpoint, replaced.filter((item) => item !== before), earlier);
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

function drawReplaced(checkpoint, messages, earlier) {
  const clipped = messages.filter((item) => item.tag).length;
  const removed = messages.length - clipped;
  const changes = [
    removed && `${checkpoint.summarized ? "Replaced" : "Dropped"} ${counted(removed, "message")}`,
    clipped && `Clipped ${counted(clipped, "result")}`,
  ];
  byId("replaced-title").textContent = changes.filter(Boolean).join(" · ") || "No message was taken out";
  fill(byId("replaced"), [...messages, ...earlier], messageCard);
}

// For a reply that recorded its request, that request. For any other event, the log's own context.
function drawContext(seq) {
  const event = events[seq];
  const { items, tokens, title, notes } = event.request ? recorded(event) : rebuilt(event);
  byId("context-title").replaceChildren(...linked(title));
  byId("context-note").textContent = notes.filter(Boolean).join(" ");
  byId("about-context").textContent = `${counted(items.length, "message")} · ${counted(tokens, "token")}`;
  fill(byId("shown"), items, (item) => messageCard(item, { withReply: true }));
  if (!items.length) byId("shown").append(element("p", "quiet", "The context is empty here."));
}

function recorded({ seq, request }) {
  const notes = [
    request.model && `Made for ${request.model}.`,
    request.budget && `Its budget of ${number(request.budget)} left out ${counted(request.omitted, "message")}.`,
    request.tools && `Tools took ${counted(request.tools, "token")}.`,
  ];
  return { items: itemsTo(request.link), tokens: request.tokens, title: `Recorded: what the model saw for reply #${seq}`, notes };
}

// A context closes each open call. At its end, that only means that the result is yet to come.
const CLOSED = /(\[failed\] )?(Error: )?The call was interrupted before it returned a result\./g;

function rebuilt({ seq, link, tokens, billed }) {
  const items = contextAt(seq);
  for (const item of link < 0 ? [] : items.slice(items.length - links[link][2].length)) {
    const text = item.text.replace(CLOSED, "(No result had arrived yet.)");
    if (text !== item.text && item.role === "tool") Object.assign(item, { text, tag: "waiting" });
  }
  const notes = [
    "This is not a recorded request: a budget may have left out more, and tools, a prompt or memory may have been added.",
    billed && `Of its tokens, ${number(billed)} were billed beyond these messages.`,
  ];
  return { items, tokens, title: `Rebuilt from the log: the context after event #${seq}`, notes };
}
