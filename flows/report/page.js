const byId = (id) => document.getElementById(id);
const contents = ["group-tables", "child-tables"].flatMap((id) => JSON.parse(byId(id).textContent));
// The figures of the release's table that is being shown.
let data;
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

// How long a button says that it has copied, in milliseconds.
const COPIED_FOR = 1500;
// A heading, or a word of one, stays on one line if it has up to this many characters.
const SHORT_HEADING = 12;
// How many of the groups that no row has are named under a table.
const EMPTY_GROUPS_NAMED = 8;
// A verdict says little of a table that has more than this share of its rows in one line.
const LOPSIDED_SHARE = 0.85;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text ?? "";
  if (className) element.className = className;
  return element;
}

// --- What is chosen ---

// Reads the text of `cell_text` in rounding.py.
function parseCell(text) {
  if (text === "?") return null;
  const [value, margin] = text.replace("~", "").split("±");
  const toNumber = (each) => (each === "∞" ? Infinity : Number(each.replaceAll(",", "")));
  const isDrowned = text.startsWith("~");
  return { value, margin, isDrowned, number: toNumber(value), reach: toNumber(margin ?? "0") };
}

// The chosen table. Each of its `sides`, the lines and then any columns, has the groups that some
// row has as `shown`. `cells` is missing where the page had no room for the table.
function chosenTable() {
  const measure = byId("measure").value;
  const kind = ["count", "share"].includes(measure) ? measure : "mean";
  const [down, across] = [byId("down").value, byId("across").value];
  const isCrossed = kind !== "mean" && across !== "" && across !== down;
  const places = (isCrossed ? [down, across] : [down]).map(Number);
  const isTurned = isCrossed && places[0] > places[1];
  const turned = (pair) => (isTurned ? [pair[1], pair[0]] : pair);
  const key = turned(places).join(",") + (kind === "mean" ? `:${measure}` : "");
  const stored = data.tables[key];
  const sides = places.map((place, side) => {
    const column = data.columns[place];
    const usual = isCrossed ? column.crossed : column.alone;
    const groups = data.groupings[stored ? turned(stored.by)[side] : usual];
    const empty = stored ? turned(stored.empty)[side] : [];
    const shown = [...groups.names.keys()].filter((group) => !empty.includes(group));
    return { place, name: column.name, ...groups, empty, shown };
  });
  const cellsOf = (name) => {
    const all = stored[name].split(" ").map(parseCell);
    const width = isCrossed ? turned(sides)[1].names.length : 1;
    const at = (i, j) => (isTurned ? j * width + i : i * width + j);
    return sides[0].shown.map((i) => (sides[1]?.shown ?? [0]).map((j) => all[at(i, j)]));
  };
  return {
    kind,
    key,
    sides,
    amount: data.columns[measure],
    cells: stored && cellsOf(kind === "share" && isTurned ? "shareDown" : kind),
    counts: stored && isCrossed && cellsOf("count"),
  };
}

function titleOf({ kind, sides: [down, across], amount }) {
  if (kind === "mean") return `Mean of ${amount.name}, by ${down.name}`;
  if (kind === "count") return `${data.unit} by ${down.name}${across ? ` and ${across.name}` : ""}`;
  if (across) return `Shares of ${across.name} within each ${down.name} (%)`;
  return `Shares of ${down.name} (%)`;
}

// --- Its SQL. estimates.py works out what `diffgen ask` gives for each of these forms. ---

function sqlOf({ kind, sides: [down, across], amount }) {
  const quoted = (name) => `"${name.replaceAll('"', '""')}"`;
  const mean = (value) => (data.weight ? `weighted_avg(${value}, ${data.weight})` : `avg(${value})`);
  const count = (filter) =>
    data.weight ? `coalesce(sum(${data.weight})${filter}, 0)` : `count(*)${filter}`;
  const total = data.weight ? `sum(${data.weight})` : "count(*)";
  let figures;
  if (across) {
    figures = across.shown.map((group) => {
      const condition = across.conditions[group];
      const figure =
        kind === "count"
          ? count(` FILTER (WHERE ${condition})`)
          : mean(`CASE WHEN ${condition} THEN 100 ELSE 0 END`);
      return `${figure} AS ${quoted(across.names[group])}`;
    });
  } else if (kind === "mean") {
    figures = [`${mean(amount.sql)} AS mean`];
  } else if (kind === "share") {
    figures = [`100 * ${count("")} / sum(${total}) OVER () AS share`];
  } else {
    figures = [`${count("")} AS n`];
  }
  const items = [down.select, ...figures].join(",\n  ");
  return `SELECT\n  ${items}\nFROM ${data.rows}\nGROUP BY 1 ORDER BY ${down.order};`;
}

// --- Drawing it ---

// Any word may be broken, so that none covers a figure. This leaves room for those of usual length.
function fitWords(heading) {
  const text = heading.textContent;
  const longest = Math.max(...text.split(" ").map((word) => word.length));
  heading.classList.toggle("word", text.length <= SHORT_HEADING);
  heading.style.setProperty("--letters", Math.min(longest, SHORT_HEADING));
}

function addHeading(line, side, group, scope) {
  const heading = add(line, "th", side.labels[group], scope === "col" ? "number" : "");
  heading.scope = scope;
  heading.title = side.names[group];
  heading.classList.toggle("no-value", group === side.noValue);
  fitWords(heading);
}

function addFigure(line, cell) {
  const box = add(line, "td", cell ? "" : "–", "number");
  if (!cell) return box;
  const figure = add(box, "span", "", cell.isDrowned ? "figure drowned" : "figure");
  add(figure, "span", cell.value);
  if (cell.margin) {
    figure.append(" ");
    add(figure, "small", `±${cell.margin}`);
  }
  if (cell.isDrowned) box.title = "Noise drowns this figure";
  return box;
}

// Returns what adds a line's picture: a bar from zero, or a dot for a mean, with its margin. Drowned
// figures do not set the scale, or one vast margin would flatten all the rest.
function barDrawer(kind, cells) {
  const known = cells.filter(Boolean);
  const ends = known.flatMap(({ number, reach, isDrowned }) =>
    isDrowned ? [number] : [number - reach, number + reach],
  );
  const [low, high] = [kind === "mean" ? Math.min(...ends) : 0, Math.max(...ends)];
  const at = (number) => Math.max(0, Math.min(100, (100 * (number - low)) / (high - low || 1)));
  return (line, cell) => {
    const track = add(add(line, "td", "", "bar"), "span", "", "track");
    track.ariaHidden = "true";
    if (!cell) return;
    const mark = add(track, "span", "", kind === "mean" ? "dot" : "fill");
    mark.classList.toggle("hatched", cell.isDrowned);
    mark.style[kind === "mean" ? "left" : "width"] = `${at(cell.number)}%`;
    if (!cell.margin) return;
    const error = add(track, "span", "", "error");
    error.style.left = `${at(cell.number - cell.reach)}%`;
    error.style.right = `${100 - at(cell.number + cell.reach)}%`;
    // A margin that runs off the scale has no end mark.
    if (cell.number - cell.reach < low) error.style.borderLeft = "none";
    if (cell.number + cell.reach > high) error.style.borderRight = "none";
  };
}

function drawTable(table, { kind, sides: [down, across], cells }) {
  if (across) {
    const above = add(table, "tr", "", "above");
    add(above, "td");
    add(above, "th", across.name).colSpan = across.shown.length;
  }
  const head = add(table, "tr");
  fitWords(add(head, "th", down.name, "corner"));
  if (across) {
    for (const group of across.shown) addHeading(head, across, group, "col");
  } else {
    add(head, "th", { count: data.unit, share: "%", mean: "Mean" }[kind], "number word");
    add(head, "td");
  }
  const addBar = barDrawer(kind, cells.flat());
  down.shown.forEach((group, i) => {
    const line = add(table, "tr");
    const whole = sum(cells[i].map((cell) => cell?.number ?? 0)) || 1;
    addHeading(line, down, group, "row");
    for (const cell of cells[i]) {
      const box = addFigure(line, cell);
      if (!across) addBar(line, cell);
      else if (cell && !cell.isDrowned) {
        box.style.background = `rgba(43, 102, 184, ${(0.3 * cell.number) / whole})`;
      }
    }
  });
}

function emptyGroupsNote(sides) {
  const parts = sides
    .filter((side) => side.empty.length)
    .map(({ name, labels, empty }) => {
      const more = empty.length - EMPTY_GROUPS_NAMED;
      const named = empty.slice(0, EMPTY_GROUPS_NAMED).map((group) => labels[group]);
      return `${name}: ${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}.`;
    });
  if (!parts.length) return "";
  return `No made-up row is in these groups, though the source may have some. ${parts.join(" ")}`;
}

function isLopsided(cells) {
  const counts = cells.map((line) => line.map((cell) => cell.number));
  const lines = counts.map(sum);
  const columns = (counts[0] ?? []).map((_, j) => sum(counts.map((line) => line[j])));
  return Math.max(...lines, ...columns) > LOPSIDED_SHARE * sum(lines);
}

function showVerdict({ key, sides, counts }) {
  const verdict = sides[1] && (data.verdicts[key] ?? "unknown");
  for (const line of document.querySelectorAll("[data-verdict]")) {
    line.hidden = line.dataset.verdict !== verdict;
  }
  byId("lopsided").hidden = !counts || verdict === "unknown" || !isLopsided(counts);
}

// Says so if the rows may have lost the link between the table's two columns.
function showDoubt({ key }) {
  const places = key.split(/[,:]/).sort((a, b) => a - b);
  for (const line of document.querySelectorAll("[data-doubt]")) {
    line.hidden = line.dataset.doubt !== data.doubts[places.join(",")];
  }
}

function showLegend({ kind, cells }) {
  const known = (cells ?? []).flat().filter(Boolean);
  const drowned = known.filter((cell) => cell.isDrowned).length;
  byId("legend").hidden = !drowned;
  byId("mostly-drowned").hidden = drowned <= known.length / 2;
  byId("endless").hidden = known.every((cell) => cell.reach < Infinity);
  byId("drowned-rule").textContent = {
    count: "",
    share: `, or ${data.drownedPoints} points or more`,
    mean: ", or as the column's standard deviation",
  }[kind];
}

// A mean is by one column, and not by its own.
function keepChoicesValid() {
  const [measure, down, across] = ["measure", "down", "across"].map(byId);
  across.disabled = Boolean(data.columns[measure.value]);
  if (across.disabled || across.value === down.value) across.value = "";
  if (down.value === measure.value) down.selectedIndex = down.selectedIndex ? 0 : 1;
  for (const option of down.options) option.disabled = option.value === measure.value;
}

function showTable() {
  keepChoicesValid();
  const chosen = chosenTable();
  byId("table-title").textContent = titleOf(chosen);
  byId("no-table").hidden = Boolean(chosen.cells);
  byId("cross-tab").replaceChildren();
  if (chosen.cells) drawTable(byId("cross-tab"), chosen);
  byId("cross-tab").parentElement.scrollLeft = 0;
  byId("empty-groups").textContent = emptyGroupsNote(chosen.sides);
  byId("pair-sql").textContent = sqlOf(chosen);
  byId("table-sql").open ||= !chosen.cells;
  byId("table-sql").querySelector("button").textContent = "Copy";
  if (byId("legend")) showLegend(chosen);
  showDoubt(chosen);
  if (byId("lopsided")) showVerdict(chosen);
  const [down, across] = chosen.sides.map((side) => side.place);
  if (data !== contents[0]) return;
  byId("chosen")?.setAttribute("transform", `translate(${across ?? down} ${down})`);
}

// Offers the columns of one of the release's tables, and opens on its clearest figures.
function offerTable(position) {
  data = contents[position];
  const columns = data.columns.map(({ name }, place) => [name, place]);
  const means = data.amounts.map((place) => [`Mean of ${data.columns[place].name}`, place]);
  const offer = (id, options, chosen) => {
    byId(id).replaceChildren(...options.map(([text, value]) => new Option(text, value)));
    byId(id).value = chosen;
  };
  offer("measure", [["Counts", "count"], ["Shares", "share"], ...means], "count");
  offer("down", columns, data.first[0]);
  offer("across", [["(none)", ""], ...columns], data.first[1] ?? "");
  byId("across").parentElement.hidden = columns.length < 2;
  if (byId("which")) byId("which").selectedIndex = position;
}

byId("viewer").addEventListener("change", ({ target }) => {
  if (target.id === "which") offerTable(target.selectedIndex);
  showTable();
});
offerTable(0);
showTable();

byId("map")?.addEventListener("click", (event) => {
  const point = new DOMPoint(event.clientX, event.clientY);
  const { x, y } = point.matrixTransform(byId("map").getScreenCTM().inverse());
  if (Math.min(x, y) < 0 || Math.max(x, y) >= contents[0].columns.length) return;
  if (data !== contents[0]) offerTable(0);
  if (byId("across").disabled) byId("measure").value = "count";
  [byId("down").value, byId("across").value] = [Math.floor(y), Math.floor(x)];
  showTable();
  byId("viewer").scrollIntoView();
});

// --- The rest of the page ---

for (const button of document.querySelectorAll(".query button")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.parentElement.querySelector("pre"));
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), COPIED_FOR);
  });
}

// A phone shows no scroll bar, so a table that is cut off says so in words.
for (const box of document.querySelectorAll(".scroll")) {
  const hint = add(box.parentElement, "p", "Scroll sideways for more →", "scroll-hint");
  const update = () => {
    const hiddenWidth = box.scrollWidth - box.clientWidth;
    hint.hidden = hiddenWidth <= 1;
    box.tabIndex = hint.hidden ? -1 : 0;
    box.classList.toggle("has-more", hiddenWidth - box.scrollLeft > 1);
  };
  box.before(hint);
  box.addEventListener("scroll", update);
  const observer = new ResizeObserver(update);
  for (const each of [box, box.firstElementChild]) observer.observe(each);
  update();
}
