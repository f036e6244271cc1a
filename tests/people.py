"""A person in Chromium, who finds things by role and label, and minds every fault of a page.

With PACEGATE_TEST_SCREENSHOTS=FOLDER, each page is checked in all four looks and kept as a picture.
"""

import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from django.urls import resolve
from playwright.sync_api import expect

PASSWORD = "seven green phones"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 375, "height": 700}

_SCREENSHOTS = os.environ.get("PACEGATE_TEST_SCREENSHOTS")
_LOOKS = [(NARROW, "dark"), (WIDE, "light")]
if _SCREENSHOTS:
    _LOOKS = [(NARROW, "light"), (WIDE, "dark"), *_LOOKS]
_MOST_TABS = 100
_FAULTS_OF_THE_PAGE = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
  const { scrollWidth, clientWidth } = document.documentElement;
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes: [node] }) => `${id}: ${node.html} ${node.failureSummary}`)
    .concat(scrollWidth > clientWidth ? ["It scrolls sideways."] : []);
}"""
_REPORT_CSP = """addEventListener("securitypolicyviolation", (event) =>
  console.error(`The content security policy blocked ${event.violatedDirective}.`))"""


class Person:
    def __init__(self, page, audited):
        """`audited` names the pages that earlier tests have checked, since axe is slow."""
        self.page, self.audited, self.faults = page, audited, []
        page.add_init_script(_REPORT_CSP)
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.faults.append(f"{page.url}: {error}"))
        page.on("requestfailed", self._note_failure)
        page.on("response", self._note_status)
        page.on("dialog", lambda dialog: dialog.accept())

    def _note_message(self, message):
        if message.type in ("error", "warning"):
            self.faults.append(f"{self.page.url}: {message.text}")

    def _note_failure(self, request):
        # Chromium aborts a request itself for a download, or when the reader leaves the page.
        if request.failure != "net::ERR_ABORTED":
            self.faults.append(f"{request.url}: {request.failure}")

    def _note_status(self, response):
        if response.status >= 400:
            self.faults.append(f"{response.url}: {response.status}")

    def find(self, role, name=None, **options):
        return self.page.get_by_role(role, name=name, **options)

    def row(self, text):
        return self.find("listitem").or_(self.find("row")).filter(has_text=text)

    def sees(self, text):
        expect(self.find("main").get_by_text(text).filter(visible=True).first).to_be_visible()

    def open(self, url):
        """On the test's own server, whichever host the link names."""
        self.page.goto(urlsplit(url)._replace(scheme="", netloc="").geturl())
        self.audit()

    @contextmanager
    def moving_on(self):
        with self.page.expect_navigation():
            yield
        self.audit()

    def follow(self, name, within=None):
        with self.moving_on():
            (within or self.page).get_by_role("link", name=name).first.click()

    def press(self, name, within=None):
        with self.moving_on():
            (within or self.page).get_by_role("button", name=name, exact=True).click()

    def unfold(self, summary):
        self.find("main").get_by_text(summary, exact=isinstance(summary, str)).first.click()

    def fill(self, label, text):
        self.page.get_by_label(label).filter(visible=True).first.fill(text)

    def choose(self, label, option):
        self.find("combobox", label).first.select_option(label=option)

    def sign_in(self, name):
        self.fill("Name", name)
        self.fill("Password", PASSWORD)
        self.press("Sign in")

    def tab_to(self, target):
        """Fails if Tab never gets there, or if nothing then shows where the focus is."""
        element = target.element_handle()
        for _ in range(_MOST_TABS):
            if element.evaluate("it => it === document.activeElement"):
                break
            self.page.keyboard.press("Tab")
        expect(target).to_be_focused()
        expect(target).not_to_have_css("outline-style", "none")

    def audit(self, state=""):
        """Checks each kind of page once, and again for each `state` that a journey names."""
        name = f"{resolve(urlsplit(self.page.url).path).url_name} {state}".strip()
        if name in self.audited:
            return
        self.audited.add(name)
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(f"() => {{ {AXE_SCRIPT} }}")
        for size, scheme in _LOOKS:
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            look = f"{name} {size['width']} {scheme}"
            self.faults += [f"{look}: {it}" for it in self.page.evaluate(_FAULTS_OF_THE_PAGE)]
            if _SCREENSHOTS:
                path = Path(_SCREENSHOTS, f"{look.replace(' ', '-')}.png")
                self.page.screenshot(path=path, full_page=True, caret="initial")
