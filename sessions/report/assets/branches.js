// The list of branches, and one of them to read.
function branchCard({ tip, from, own }) {
  const messages = own.filter((event) => event.role);
  const made = own.filter((event) => event.strategy).length;
  const sizes = [counted(messages.length, "message"), made && counted(made, "checkpoint")];
  const start = from ? `branches off after #${from}` : "from the start";
  const head = element(
    "div",
    "head",
    element("span", "role", tip === newest ? "Current branch" : `Left at #${tip}`),
    tip !== newest && element("span", "", ...linked(start)),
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
    asked && element("div", "text", `${asked.name ?? asked.role}: ${texts[asked.text].slice(0, 240)}`),
    element(
      "div",
      "actions",
      link(`branches/${messages[0]?.seq ?? tip}`, "Read this branch"),
      link(`context/${tip}`, `See the context at #${tip}`),
    ),
  );
}

function drawBranches() {
  fill(byId("tips"), branches, branchCard);
  if (branches.length < 2) byId("tips").append(element("p", "quiet", "No branch has been left behind."));
}

// The whole of the branch that holds an event, with that event marked.
function drawBranch(seq) {
  const tip = branches.find(({ own }) => own.includes(events[seq]))?.tip ?? (seq || newest);
  const shown = pathTo(tip).filter((event) => event.role || event.seq === seq);
  const name = tip === newest ? "The current branch" : `The branch that was left at #${tip}`;
  byId("branch-title").textContent = name;
  const draw = (event) => {
    const tag = isCurrent.has(event.seq) ? "" : "rewound";
    const card = messageCard({ ...stored(event.seq), tag }, { isOpen: event.seq === seq, withReply: true });
    card.classList.toggle("marked", event.seq === seq);
    return card;
  };
  fill(byId("branch"), shown, draw, shown.indexOf(events[seq]));
}
