for (const button of document.querySelectorAll(".query button")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.parentElement.querySelector("pre"));
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
}

const byId = (id) => document.getElementById(id);

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text ?? "";
  element.className = className ?? "";
  return element;
}

function fillTable(table, down, across, count) {
  const head = add(table, "tr");
  add(head, "td");
  for (const name of across) add(head, "th", name, "number");
  down.forEach((name, i) => {
    const line = add(table, "tr");
    const rows = across.reduce((sum, _, j) => sum + count(i, j), 0);
    add(line, "th", name);
    across.forEach((_, j) => {
      const cell = add(line, "td", count(i, j).toLocaleString("en"), "number");
      cell.style.background = `rgba(43, 102, 184, ${(0.45 * count(i, j)) / (rows || 1)})`;
    });
  });
}

function isLopsided(counts) {
  const total = (numbers) => numbers.reduce((sum, n) => sum + n, 0);
  const lines = counts.map(total);
  const columns = counts[0].map((_, j) => total(counts.map((line) => line[j])));
  return Math.max(...lines, ...columns) > 0.85 * total(lines);
}

function showPair(data) {
  const [a, b] = [byId("down").selectedIndex, byId("across").selectedIndex];
  const [verdict, first, second, counts] = data.pairs[`${Math.min(a, b)},${Math.max(a, b)}`] ?? [];
  const shown = a === b ? "same" : (verdict ?? "unknown");
  for (const line of document.querySelectorAll("[data-verdict]")) {
    line.hidden = line.dataset.verdict !== shown;
  }
  byId("no-table").hidden = a === b || Boolean(counts);
  byId("lopsided").hidden = !counts || shown === "unknown" || !isLopsided(counts);
  byId("cross-tab").replaceChildren();
  if (counts) {
    const [down, across] = (a < b ? [first, second] : [second, first]).map((k) => data.groups[k]);
    fillTable(byId("cross-tab"), down, across, (i, j) => (a < b ? counts[i][j] : counts[j][i]));
  }
  const names = [...new Set([a, b])].map((k) => data.columns[k][1]).join(", ");
  byId("pair-sql").textContent =
    `SELECT ${names}, round(sum(_weight)) AS n\nFROM ${data.table}\nGROUP BY ALL ORDER BY ALL;`;
  byId("chosen").setAttribute("transform", `translate(${b} ${a})`);
}

if (byId("viewer")) {
  const data = JSON.parse(byId("cross-tabs").textContent);
  byId("viewer").addEventListener("change", () => showPair(data));
  byId("map").addEventListener("click", (event) => {
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x, y } = point.matrixTransform(byId("map").getScreenCTM().inverse());
    if (Math.min(x, y) < 0 || Math.max(x, y) >= data.columns.length) return;
    [byId("down").selectedIndex, byId("across").selectedIndex] = [Math.floor(y), Math.floor(x)];
    showPair(data);
    byId("viewer").scrollIntoView({ block: "nearest" });
  });
  showPair(data);
}
