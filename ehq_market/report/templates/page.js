"use strict";
// Names come from users' domains, so they reach the page only through textContent.

const PNG_SCALE = {{ style.PNG_SCALE }};
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

{% include "exports.js" %}

{% include "player.js" %}

{% include "table.js" %}

function addTooltip(mark) {
  const tip = document.createElementNS(mark.namespaceURI, "title");
  tip.textContent = mark.getAttribute("aria-label");
  mark.append(tip);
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

all(":is(.mark-symbol, .mark-rect).role-mark [aria-label]").forEach(addTooltip);
all("figure").forEach(setUpExports);
all(".player").forEach(setUpPlayer);
all(".tabbed").forEach(setUpTabs);
all("#agents").forEach(setUpTable);
