"use strict";
// Names come from users' domains, so they reach the page only through textContent.

const PLAY_INTERVAL_MS = 450;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function download(blob, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
}

async function rasterise(svg) {
  const image = new Image();
  image.src = URL.createObjectURL(svg);
  await image.decode();
  const canvas = document.createElement("canvas");
  canvas.width = image.width * document.documentElement.dataset.pngScale;
  canvas.height = image.height * document.documentElement.dataset.pngScale;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

function setUpFigure(figure) {
  // Copied before a player moves anything, so that all three formats show the same picture.
  const source = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const svg = new Blob([source], { type: "image/svg+xml" });
  for (const button of all("[data-save]", figure)) {
    const format = button.dataset.save;
    button.onclick = async () =>
      download(format === "svg" ? svg : await rasterise(svg), `${figure.id}.${format}`);
  }
  for (const point of all(":is(.mark-symbol, .mark-rect).role-mark [aria-label]", figure)) {
    const tip = document.createElementNS(point.namespaceURI, "title");
    tip.textContent = point.getAttribute("aria-label");
    point.append(tip);
  }
}

function setUpTabs(section) {
  const buttons = all("nav button", section);
  const choose = (chosen) =>
    all(".tab", section).forEach((tab, index) => {
      tab.hidden = index !== chosen;
      buttons[index].setAttribute("aria-pressed", index === chosen);
    });
  buttons.forEach((button, index) => (button.onclick = () => choose(index)));
  choose(0);
}

function setUpTable(section) {
  const body = section.querySelector("tbody");
  const rows = [...body.rows];
  section.querySelector("input").oninput = ({ target }) => {
    const wanted = target.value.toLowerCase();
    const matches = (cell) => cell.textContent.toLowerCase().includes(wanted);
    for (const row of rows) row.hidden = !all(":first-child, .text", row).some(matches);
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
    };
  });
}

// Returns a function that draws the frames so far; with none, the whole episode as first drawn.
function mapDrawer(player) {
  const [trail, walker] = all(".trail, .walker", player);
  if (!trail) return () => {};
  const layers = all("[data-contract]", player);
  const whole = trail.getAttribute("points").trim().split(" ");
  const featured = layers.find((layer) => layer.getAttribute("display") !== "none");
  return (frames) => {
    const visited = frames.flatMap(({ point }) => (point ? [point.join()] : []));
    const points = frames.length ? [whole[0], ...visited] : whole;
    const [x, y] = points.at(-1).split(",");
    trail.setAttribute("points", points.join(" "));
    walker.setAttribute("cx", x);
    walker.setAttribute("cy", y);
    const contract = frames.length ? frames.at(-1).open.at(-1) : featured?.dataset.contract;
    for (const layer of layers) {
      layer.setAttribute("display", layer.dataset.contract === `${contract}` ? "inline" : "none");
    }
  };
}

function showState(player, frame, before) {
  player.querySelector(".state").hidden = !frame;
  if (!frame) return;
  all(".value", player).forEach((cell, place) => {
    cell.textContent = frame.values[place];
    cell.classList.toggle("changed", !!before && before.values[place] !== frame.values[place]);
  });
  player.querySelector(".earned").textContent = frame.earned;
}

// Position 0 is the whole episode, and position n is the moment after its nth transfer.
function setUpPlayer(player) {
  const frames = JSON.parse(player.querySelector("script").textContent);
  const [slider, play, tree] = ["input", "[data-play]", ".tree"].map((s) => player.querySelector(s));
  const lines = all("li", tree);
  const drawMap = mapDrawer(player);
  let timer;

  function show(wanted) {
    slider.value = wanted;
    const position = slider.valueAsNumber;
    const frame = frames[position - 1];
    lines.forEach((line, index) => (line.ariaCurrent = index === position ? "step" : null));
    tree.scrollTop = lines[position].offsetTop - tree.clientHeight / 2;
    const holders = frame?.open.map((bid) => lines[bid + 1].dataset.agent);
    player.querySelector(".chain").textContent = frame
      ? `In control: ${[player.dataset.root, ...holders].join(" > ")}`
      : "Step through the episode, or click a line.";
    player.querySelector("output").value = frame ? `${position} of ${frames.length}` : "overview";
    showState(player, frame, frames[position - 2]);
    drawMap(frames.slice(0, position));
    if (position === frames.length) pause();
  }

  function pause() {
    timer = clearInterval(timer);
    play.textContent = "Play";
  }

  play.onclick = () => {
    if (timer) return pause();
    play.textContent = "Pause";
    timer = setInterval(() => show(slider.valueAsNumber + 1), PLAY_INTERVAL_MS);
    show((slider.valueAsNumber % frames.length) + 1);
  };
  slider.oninput = () => show(slider.value);
  lines.forEach((line, index) => (line.onclick = () => show(index)));
  for (const button of all("[data-move]", player)) {
    button.onclick = () => show(slider.valueAsNumber + Number(button.dataset.move));
  }
  show(player.querySelector("figure") ? 0 : 1);
}

all("figure").forEach(setUpFigure);
all(".player").forEach(setUpPlayer);
all(".tabbed").forEach(setUpTabs);
all("#agents").forEach(setUpTable);
