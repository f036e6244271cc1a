// The theme toggle, menus, copy buttons, confirmations and live pages. Pages work without it.
"use strict";

const REFRESH_MS = 2000;
const REFRESH_TIMEOUT_MS = 15000;
const YEAR_S = 365 * 24 * 3600;

function announce(text) {
  document.getElementById("announcer").textContent = text;
}

// The server reads the cookie, so the next page arrives in the right theme.
function toggleTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  root.dataset.theme = theme === preferred ? "" : theme;
  document.cookie = `pacegate_theme=${root.dataset.theme}; path=/; max-age=${YEAR_S}; samesite=lax`;
  announce(`The theme is ${theme}.`);
}

async function copy(button) {
  const code = button.closest(".command").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Browsers offer the clipboard API only over HTTPS and on loopback.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = "Copied";
  announce("Copied.");
  setTimeout(() => (button.textContent = "Copy"), REFRESH_MS);
}

function addControls(root) {
  for (const command of root.querySelectorAll("pre.command")) {
    const look = { type: "button", className: "small copy", textContent: "Copy" };
    command.append(Object.assign(document.createElement("button"), look));
  }
  for (const control of root.querySelectorAll("[data-needs-script]")) control.hidden = false;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu.contains(except)) continue;
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target);
  if (target.closest(".theme")) toggleTheme();
  if (target.matches(".copy")) copy(target);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A live page applies only what changed between two of the server's versions. What the reader did
// since (focus, typing, an open section, a playing video) is in neither, so it stays as it is.
const served = new WeakMap();

function remember(node) {
  served.set(node, { shallow: node.cloneNode(false), children: [...node.childNodes] });
  node.childNodes.forEach(remember);
}

function adopt(fresh) {
  const node = document.importNode(fresh, true);
  remember(node);
  if (node instanceof Element) {
    addControls({ querySelectorAll: (wanted) => [...(node.matches(wanted) ? [node] : []), ...node.querySelectorAll(wanted)] });
  }
  return node;
}

function keyOf(node) {
  return [node.nodeName, node.getAttribute?.("id"), node.getAttribute?.("action"), node.classList?.[0]].join();
}

function patch(node, fresh) {
  const { shallow, children } = served.get(node);
  if (!(node instanceof Element)) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of new Set([...shallow.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === shallow.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const unused = Map.groupBy(children, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = unused.get(keyOf(child))?.shift();
    if (match) patch(match, child);
    return match ?? adopt(child);
  });
  for (const gone of [...unused.values()].flat()) gone.remove();
  arrange(node, wanted);
  served.set(node, { shallow: fresh.cloneNode(false), children: wanted });
}

// Moving an element blurs it and stops its video, so text and new elements move around the rest.
function arrange(parent, wanted) {
  let last = null;
  for (const child of wanted) {
    const follows = !last || last.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING;
    const stays = child instanceof Element ? follows : child.previousSibling === last;
    if (child.parentNode !== parent || !stays) last ? last.after(child) : parent.prepend(child);
    last = child;
  }
}

async function refresh(main) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) });
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("main");
  // A message is served once, and should outlast the next refresh.
  fresh.querySelector(".messages")?.remove();
  const messages = main.querySelector(".messages");
  if (messages) fresh.prepend(messages.cloneNode(true));
  const news = () => main.querySelector("[data-announce]")?.textContent.trim();
  const known = news();
  patch(main, fresh);
  document.title = page.title;
  if (news() && news() !== known) announce(news());
}

// "Just now" would stay true to the eye for ever. The next refresh that works puts it back.
function showAsStale(main, heardAt) {
  if (document.getElementById("stale")) return;
  const textContent = `The server has not answered since ${heardAt.toLocaleTimeString()}. This page is as it was then.`;
  main.prepend(Object.assign(document.createElement("p"), { id: "stale", className: "problem", textContent }));
  for (const time of main.querySelectorAll("time[title]")) time.firstChild.data = `at ${time.title}`;
  announce(textContent);
}

async function keepFresh(main) {
  let heardAt = new Date();
  while (main.hasAttribute("data-live")) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden || !getSelection().isCollapsed) continue;
    try {
      await refresh(main);
      heardAt = new Date();
      document.getElementById("stale")?.remove();
    } catch {
      showAsStale(main, heardAt);
    }
  }
}

const livePart = document.querySelector("main[data-live]");
if (livePart) remember(livePart);
addControls(document);
if (livePart) keepFresh(livePart);
