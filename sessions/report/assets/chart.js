// The size of the context after each event, against its size without compression.
const MARGIN = { left: 44, right: 12, top: 10, bottom: 20 };
const chart = byId("chart");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
let x, y, cursor;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Round numbers from 0 until `most` is reached, about `count` of them.
function ticks(most, count) {
  const rough = Math.max(most / count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((times) => times * power >= rough) * power;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step);
}

function drawChart() {
  const { width, height } = chart.getBoundingClientRect();
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const whole = (event) => event.size + (byId("compare").checked ? event.saved : 0);
  const most = 1.04 * events.reduce((most, event) => Math.max(most, whole(event)), 1);
  x = (seq) => MARGIN.left + ((right - MARGIN.left) * seq) / Math.max(newest, 1);
  y = (tokens) => bottom - ((bottom - MARGIN.top) * tokens) / most;
  const path = (size) => "M" + events.map((e) => `${x(e.seq).toFixed(1)},${y(size(e)).toFixed(1)}`).join("L");
  const line = path((event) => event.size);
  const left = runsOf(events.map((event) => event.seq).filter((seq) => !isCurrent.has(seq)));
  const r = Math.min(5, Math.max(2, width / checkpoints.length / 8));
  cursor = shape("g", { class: "cursor" }, shape("line", { y1: MARGIN.top, y2: bottom }), shape("circle", { r: 7 }));
  const shapes = [
    ...left.map(([first, last]) => {
      const from = x(first - 0.5);
      return shape("rect", { class: "left", x: from, width: x(last + 0.5) - from, y: MARGIN.top, height: bottom - MARGIN.top });
    }),
    ...ticks(most, 5).filter((tokens) => tokens <= most).flatMap((tokens) => [
      shape("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(tokens), y2: y(tokens) }),
      shape("text", { x: MARGIN.left - 8, y: y(tokens) + 4, "text-anchor": "end" }, short.format(tokens)),
    ]),
    ...ticks(newest, width / 75).filter((seq) => seq <= newest).map((seq) => {
      const anchor = x(seq) > right - 20 ? "end" : "middle";
      return shape("text", { x: x(seq), y: height - 4, "text-anchor": anchor }, `#${seq}`);
    }),
    shape("path", { class: "whole", d: path(whole) }),
    shape("path", { class: "area", d: `${line}V${bottom}Z` }),
    shape("path", { class: "context", d: line }),
    ...checkpoints.map((e) => shape("circle", { class: "mark", cx: x(e.seq), cy: y(e.size), r })),
    cursor,
  ];
  chart.replaceChildren();
  for (const each of shapes) chart.append(each);
}

function pointAt(seq) {
  const event = events[seq];
  cursor.setAttribute("transform", `translate(${x(seq)})`);
  cursor.lastChild.setAttribute("cy", y(event.size));
  const what = event.kind === "rewind" ? `rewind to #${event.parent}` : (event.role ?? event.kind);
  const name = event.kind === "label" ? ` “${texts[event.text]}”` : "";
  const time = seq ? ` · ${new Date(event.time * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC` : "";
  byId("readout").replaceChildren(
    element("b", "", `#${seq} ${what}${name}`),
    " · ",
    element("b", "", counted(event.size, "token")),
    `, of ${number(event.size + event.saved)} uncompressed${isCurrent.has(seq) ? "" : " · rewound"}${time}`,
  );
}

// The event under the pointer. A checkpoint's mark draws the pointer to it.
function seqUnder(pointer) {
  const box = chart.getBoundingClientRect();
  const [px, py] = [pointer.clientX - box.left, pointer.clientY - box.top];
  const distance = (event) => Math.hypot(x(event.seq) - px, y(event.size) - py);
  const [near] = checkpoints.filter((event) => distance(event) < 12).sort((a, b) => distance(a) - distance(b));
  return near?.seq ?? Math.min(newest, Math.max(0, Math.round((px - x(0)) / (x(1) - x(0)))));
}
