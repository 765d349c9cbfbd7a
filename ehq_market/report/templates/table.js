// The table of agents, which can be filtered and sorted.

function setUpTable(section) {
  const body = section.querySelector("tbody");
  const rows = [...body.rows];
  const toTop = () => (section.querySelector(".scroll").scrollTop = 0);
  const textOf = (row) => all(":first-child, .text", row).map((cell) => cell.textContent);
  const searched = rows.map((row) => textOf(row).join(" ").toLowerCase());
  section.querySelector("input").oninput = ({ target }) => {
    const words = target.value.toLowerCase().match(/\S+/g) ?? [];
    rows.forEach((row, index) => (row.hidden = !words.every((word) => searched[index].includes(word))));
    const count = rows.filter((row) => !row.hidden).length;
    const found = count ? `${count} of ${rows.length} agents` : "No agent matches.";
    section.querySelector("output").value = words.length ? found : "";
    toTop();
  };
  const headings = all("th", section);
  headings.forEach((heading, column) => {
    const texts = rows.map((row) => row.cells[column].textContent);
    const ranks = new Map(texts.filter(Boolean).sort().map((text, rank) => [text, rank]));
    const key = (index) => {
      if (heading.matches(".text")) return ranks.get(texts[index]) ?? NaN;
      return column ? parseFloat(texts[index].replaceAll(",", "")) : index;
    };
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map((row, index) => [key(index), row]);
      keyed.sort(([a], [b]) => isNaN(a) - isNaN(b) || sign * (a - b) || 0);
      body.replaceChildren();
      for (const [, row] of keyed) body.append(row);
      toTop();
    };
  });
}
