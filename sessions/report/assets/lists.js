// Lists of messages. Text only ever enters the page as text nodes.
const PAGE = 100; // entries drawn at a time
const OPENING = { characters: 500, lines: 7 }; // of a long text

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, label, onclick) {
  return Object.assign(element("button", className, label), { onclick });
}

const link = (to, label) => Object.assign(element("a", "", label), { href: `#${to}` });
const seqLink = (seq) => link(`${events[seq].strategy ? "checkpoints" : "branches"}/${seq}`, `#${seq}`);

// A sentence of ours, with a link for each #seq in it.
function linked(sentence) {
  return sentence.split(/#(\d+)/).map((piece, at) => (at % 2 && events[piece] ? seqLink(piece) : at % 2 ? `#${piece}` : piece));
}

function folded(text, startsOpen = false) {
  const opening = text.slice(0, OPENING.characters).split("\n", OPENING.lines).join("\n");
  if (text.length - opening.length < 80) return [element("div", "text", text || "(empty)")];
  const body = element("div", "text");
  const toggle = button("link", "", () => set(toggle.ariaExpanded !== "true"));
  function set(isOpen) {
    body.textContent = isOpen ? text : `${opening.toWellFormed()} …`;
    toggle.textContent = isOpen ? "Show less" : `Show all ${number(text.length)} characters`;
    toggle.ariaExpanded = String(isOpen);
  }
  set(startsOpen);
  return [body, toggle];
}

function headOf({ seq, role, tokens, tag }) {
  const { name, answers } = events[seq] ?? {};
  const calls = answers?.flatMap(([called, at], n) => [`${n ? ", " : "result of "}${called} `, seqLink(at)]);
  return element(
    "div",
    "head",
    element("span", "role", role),
    seq && seqLink(seq),
    name && element("b", "", name),
    calls && element("span", "", ...calls),
    tag && element("span", "tag", tag),
    tokens && element("span", "size", counted(tokens, "token")),
  );
}

// What memory quoted for a reply. A quotation from another session is named by that one's id.
function quotations({ quoted }) {
  if (!quoted) return null;
  const line = ([from, text]) => element("p", "", typeof from === "number" ? seqLink(from) : `From ${from}:`, " ", texts[text]);
  const title = element("summary", "", `Memory quoted ${counted(quoted.length, "message")} for this reply`);
  return element("details", "quoted", title, ...quoted.map(line));
}

function messageCard(item, { isOpen = false, withReply = false } = {}) {
  const event = events[item.seq] ?? {};
  const request = event.request && element("div", "actions", link(`context/${item.seq}`, "See its request"));
  const body = folded(item.text.replace(/^\n+/, ""), isOpen);
  return element("article", item.role, headOf(item), ...body, ...(withReply ? [quotations(event), request] : []));
}

// A long list shows its two ends and what is around one entry. Buttons in the gaps bring in more.
function fill(holder, entries, draw, around = 0) {
  const [count, half] = [entries.length, PAGE / 2];
  const middle = around > 0 ? [[around - half / 2, around + half / 2]] : [];
  let done = 0;
  holder.scrollTop = 0;
  holder.replaceChildren();
  for (const [from, to] of [[0, half], ...middle, [count - half, count]]) {
    if (from > done) holder.append(gap(entries, draw, done, from));
    holder.append(...entries.slice(Math.max(done, from), to).map((entry) => draw(entry)));
    done = Math.max(done, to);
  }
}

function gap(entries, draw, from, to) {
  const label = () => `Show ${Math.min(PAGE, to - from)} more of the ${number(to - from)} in between`;
  const more = button("more", label(), () => {
    const added = entries.slice(from, (from = Math.min(to, from + PAGE))).map((entry) => draw(entry));
    more.before(...added);
    more.textContent = label();
    more.hidden = from === to;
    Object.assign(added[0], { tabIndex: -1 }).focus();
  });
  return more;
}
