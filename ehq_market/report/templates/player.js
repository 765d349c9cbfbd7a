// Stepping through an episode.

const PLAY_INTERVAL_MS = 450;
const KEY_MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -1e9, End: 1e9 };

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
    trail.closest("figure").dataset.moment = frames.length ? `-transfer-${frames.length}` : "";
    const contract = frames.length ? frames.at(-1).open.at(-1) : featured?.dataset.contract;
    for (const layer of layers) {
      layer.setAttribute("display", layer.dataset.contract === `${contract}` ? "inline" : "none");
    }
  };
}

function showState(player, frame, before) {
  player.querySelector(".state").hidden = !frame;
  if (!frame) return;
  player.querySelector(".beyond").hidden = !!frame.values;
  all(".value", player).forEach((cell, place) => {
    cell.parentNode.hidden = !frame.values;
    cell.textContent = frame.values?.[place] ?? "";
    cell.classList.toggle("changed", !!before?.values && before.values[place] !== cell.textContent);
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
    const holders = frame?.open.map((bid) => lines[bid + 1].dataset.agent);
    player.querySelector(".chain").textContent = frame
      ? `In control: ${[player.dataset.root, ...holders].join(" > ")}`
      : "Press Next or an arrow key, or click a line.";
    player.querySelector("output").value = frame ? `${position} of ${frames.length}` : "overview";
    showState(player, frame, frames[position - 2]);
    const { offsetTop, offsetHeight } = lines[position];
    tree.scrollTop = offsetTop - Math.max(tree.clientHeight - offsetHeight, 0) / 2;
    drawMap(frames.slice(0, position));
    if (position === frames.length || player.hidden) pause();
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
  const move = (by) => {
    pause();
    show(slider.valueAsNumber + by);
  };
  slider.oninput = () => move(0);
  lines.forEach((line, index) => (line.onclick = () => move(index - slider.valueAsNumber)));
  for (const button of all("[data-move]", player)) {
    button.onclick = () => move(Number(button.dataset.move));
  }
  // On the section, so that keys also work just after an episode's tab has been chosen.
  player.closest("section").addEventListener("keydown", (event) => {
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
    if (player.hidden || isShortcut || !(event.key in KEY_MOVES)) return;
    event.preventDefault();
    move(KEY_MOVES[event.key]);
  });
  show(player.querySelector("figure") ? 0 : 1);
}
