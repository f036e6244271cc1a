// Keeps a live page up to date, and gives each command a copy button. Pages work without it.
"use strict";

const REFRESH_MS = 2000;
let shownText = document.querySelector("main").textContent;

function addCopyButtons() {
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!navigator.clipboard) return;
  for (const command of document.querySelectorAll("pre.command")) {
    const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(command.querySelector("code").textContent);
      button.textContent = "Copied";
    });
    command.append(button);
  }
}

function show(fresh) {
  const shown = document.querySelector("main");
  const links = (main) => [...main.querySelectorAll("a, button, summary")];
  const focused = links(shown).indexOf(document.activeElement);
  const opened = [...shown.querySelectorAll("details")].map((details) => details.open);
  shownText = fresh.textContent;
  shown.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((details, index) => (details.open ||= opened[index]));
  addCopyButtons();
  links(fresh)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("main");
  if (response.ok && fresh.textContent !== shownText) show(fresh);
}

async function keepFresh() {
  while (document.querySelector("main[data-live]")) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    // A failed request means that the server is restarting, so the next one may work.
    if (!document.hidden && getSelection().isCollapsed) await refresh().catch(() => {});
  }
}

addCopyButtons();
keepFresh();
