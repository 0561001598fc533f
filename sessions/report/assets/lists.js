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

function folded(text) {
  const opening = text.slice(0, OPENING.characters).split("\n", OPENING.lines).join("\n");
  if (text.length - opening.length < 80) return [element("div", "text", text || "(empty)")];
  const body = element("div", "text");
  const toggle = button("link", "", () => set(toggle.ariaExpanded !== "true"));
  function set(isOpen) {
    body.textContent = isOpen ? text : `${opening.toWellFormed()} …`;
    toggle.textContent = isOpen ? "Show less" : `Show all ${number(text.length)} characters`;
    toggle.ariaExpanded = String(isOpen);
  }
  set(false);
  return [body, toggle];
}

function messageCard({ seq, role, text, tokens, tag }) {
  const head = element(
    "div",
    "head",
    element("span", "role", role),
    seq && element("span", "", `#${seq}`),
    tag && element("span", "tag", tag),
    tokens && element("span", "size", counted(tokens, "token")),
  );
  return element("article", role, head, ...folded(text.replace(/^\n+/, "")));
}

// A long list shows its two ends, and a button between them brings in more.
function fill(holder, entries, draw) {
  let from = PAGE / 2;
  const to = entries.length - PAGE / 2;
  holder.scrollTop = 0;
  if (to <= from) return holder.replaceChildren(...entries.map(draw));
  const label = () => `Show ${Math.min(PAGE, to - from)} more of the ${number(to - from)} in between`;
  const more = button("more", label(), () => {
    const added = entries.slice(from, (from = Math.min(to, from + PAGE))).map(draw);
    more.before(...added);
    more.textContent = label();
    more.hidden = from === to;
    Object.assign(added[0], { tabIndex: -1 }).focus();
  });
  holder.replaceChildren(...entries.slice(0, from).map(draw), more, ...entries.slice(to).map(draw));
}
