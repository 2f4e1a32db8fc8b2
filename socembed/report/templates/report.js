// Sorts and searches the summary's tables. The report reads as well without it.
const rows = [...document.querySelectorAll(".words tbody tr")];

// An interval sorts by its lower end, and "<.001" before ".001".
function number(text) {
  const value = parseFloat(text.replace(/[[<]|,(?=\d)/g, ""));
  return text.startsWith("<") ? value / 2 : value;
}

for (const heading of document.querySelectorAll(".words th:has(button)")) {
  heading.querySelector("button").onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const body = heading.closest("table").tBodies[0];
    const cell = (row) => row.cells[heading.cellIndex].textContent;
    const order = heading.matches(".number") ? (a, b) => number(a) - number(b) : (a, b) => a.localeCompare(b);
    body.append(...[...body.rows].sort((a, b) => !cell(a) - !cell(b) || sign * order(cell(a), cell(b))));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  };
}

for (const row of rows) {
  row.onclick = (event) => event.target.closest("a") || String(getSelection()) || row.querySelector("a").click();
}

document.querySelector("input[type=search]")?.addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const row of rows) row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
  const found = rows.filter((row) => !row.hidden).length;
  document.querySelector("[role=status]").textContent = wanted ? `${found} of ${rows.length} rows` : "";
});
