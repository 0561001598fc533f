// Search of all text, folded or not, with what `sessions why` says of each message.
const plain = (text) => text.toLowerCase().split(/\s+/).filter(Boolean).join(" ");
let plainTexts;

function excerpt(text, query) {
  const line = text.replace(/\s+/g, " ");
  const at = line.toLowerCase().indexOf(query);
  const [from, end] = [Math.max(0, at - 120), at + query.length];
  const before = (from ? "…" : "") + line.slice(from, at);
  const after = line.slice(end, end + 180) + (end + 180 < line.length ? "…" : "");
  return element("div", "text", before.toWellFormed(), element("mark", "", line.slice(at, end)), after.toWellFormed());
}

function hitCard(event, query) {
  const replies = quotedFor.get(event.seq) ?? [];
  const listed = replies.slice(-8).map((seq) => `#${seq}`).join(", ");
  const memory = replies.length ? ` Memory quoted it for ${counted(replies.length, "reply", "replies")}: ${listed}.` : "";
  const [form, words] = event.fate;
  return element(
    "article",
    event.role,
    headOf({ ...stored(event.seq), tag: form }),
    excerpt(texts[event.text], query),
    element("p", "fate", ...linked(texts[words] + memory)),
  );
}

// Where the words stand in the context now. What a budget cut doesn't count.
function verdict(query) {
  const isCut = ({ seq, tag }) => ["omitted", "clipped"].includes(events[seq]?.fate?.[0]) && tag !== "clipped";
  const holders = contextAt(newest).filter((item) => item.seq && !isCut(item) && plain(item.text).includes(query));
  const places = holders.slice(-5).map(({ seq, role }) => `${events[seq].role ? "message" : `the ${role}`} #${seq}`);
  return places.length ? `The model sees these words now, in ${places.join(", ")}.` : "The model doesn't see these words now.";
}

function drawSearch(typed) {
  const query = plain(typed);
  byId("found").hidden = !query;
  if (!query) return byId("verdict").replaceChildren();
  plainTexts ??= texts.map(plain);
  const hits = events.filter((event) => event.role && plainTexts[event.text].includes(query));
  byId("verdict").replaceChildren(...linked(`Said in ${counted(hits.length, "message")}. ${verdict(query)}`));
  byId("found").hidden = !hits.length;
  fill(byId("found"), hits, (event) => hitCard(event, query));
}
