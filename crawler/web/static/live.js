// Keeps a page up to date by asking for it again. The server renders and escapes everything; without this
// script the pages still work, and are reloaded by hand.
"use strict";

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const main = () => document.querySelector("main");

async function load(address) {
  let page = null;
  try {
    const response = await fetch(address);
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Shown below.
  }
  const isOurs = Boolean(page?.querySelector("#offline")); // and not the error page of a proxy
  document.querySelector("#offline").hidden = isOurs;
  return isOurs ? page : null;
}

function isInUse() {
  const selection = getSelection();
  const focused = document.activeElement;
  return (
    main().matches(":active") ||
    (!selection.isCollapsed && main().contains(selection.anchorNode)) ||
    (main().contains(focused) && focused.matches("input, select"))
  );
}

function show(page) {
  const links = () => [...main().querySelectorAll("a")];
  const focused = links().indexOf(document.activeElement);
  const scrolled = main().querySelector(".scroll")?.scrollLeft;
  main().replaceWith(page.querySelector("main"));
  document.title = page.title;
  links()[focused]?.focus({ preventScroll: true });
  main().querySelector(".scroll")?.scrollTo(scrolled, 0);
}

async function refresh() {
  while (main().dataset.refresh) {
    await pause(Number(main().dataset.refresh));
    if (document.hidden && !main().ariaBusy) continue;
    const page = await load(location.href);
    if (page && !isInUse()) show(page);
  }
}

// A search answers with what it has found in its time, and with a link that goes on from there.
async function searchOn() {
  for (let link; (link = document.querySelector("[data-continue]")); ) {
    link.hidden = true;
    const page = await load(link.href);
    if (!page?.querySelector("#found")) {
      link.hidden = false;
      return;
    }
    document.querySelector("#found tbody").append(...page.querySelectorAll("#found tbody tr"));
    document.querySelector("#more").replaceWith(page.querySelector("#more"));
  }
}

refresh();
searchOn();
