"""Uses a panel as its script would, with no browser, so that the same callbacks run on a GPU."""

import re
import threading
import time

import pytest

import workbench as wb


class User:
    """Finds controls in the HTML that the panel has sent, and sends their events back."""

    def __init__(self, panel):
        self.panel, self._parts, self._root, self.sent = panel, {}, None, []
        self._parsed, self.stale, self.downloads = (None, None), False, {}
        panel.send = self._receive
        self.event("hello")

    def _receive(self, message, buffers=None):
        """Colab drops whatever another thread sends."""
        assert threading.current_thread() is threading.main_thread()
        self.sent.append(message)
        self.stale |= message.get("stale", False)
        if "download" in message:
            self.downloads[message["download"]] = buffers[0]
        if "parts" in message:
            self._root = message.get("root", self._root)
            kept = {k: v for k, v in self._parts.items() if k not in message["gone"]}
            self._parts = kept | message["parts"]

    def event(self, act, to=None, *args):
        self.panel._received(None, {"act": act, "to": to, "args": args})

    def refresh(self):
        """As the page does after each cell, and while a task runs."""
        self.stale = False
        self.event("refresh")

    @property
    def dom(self):
        import bs4

        if self.stale:
            self.refresh()
        parts = self._parts

        def filled(part):
            soup = bs4.BeautifulSoup(re.sub("</?abbr[^>]*>", "", parts[part]), "html.parser")
            for slot in soup.select("[data-part]"):
                slot.append(filled(slot["data-part"]))
            return soup

        # Parsing is most of a test's time, so it is done once for each message.
        if self._parsed[0] is not parts:
            self._parsed = parts, filled(self._root)
        return self._parsed[1]

    @property
    def text(self):
        return " ".join(self.dom.get_text(" ").split())

    @property
    def verdict(self):
        return " ".join(self.dom.select_one(".wb-verdict").get_text().split())

    @property
    def errors(self):
        return " ".join(each.get_text() for each in self.dom.select("[role=alert]"))

    def button(self, name):
        # Of two with one name, the one that is on.
        for each in sorted(self.dom.select("button"), key=lambda b: b.has_attr("aria-disabled")):
            names = (each.get("aria-label"), each.get("title"), next(each.strings, ""))
            if name in names:
                return each
        raise LookupError(f"no button {name!r} in: {self.text}")

    def _in_some_tab(self, find):
        """Look through the tabs for something, and stay on the one that has it."""
        tabs = self.dom.select(".wb-tabs [role=tab]")
        first = [each for each in tabs if each["aria-selected"] == "true"]
        for tab in (*tabs, *first):
            if found := find():
                return found
            self.click(tab)
        return find()

    def control(self, label):
        def find():
            boxes = self.dom.select("input, select")
            return [b for b in boxes if label in (b.get("aria-label"), b.parent.get_text())]

        if found := self._in_some_tab(find):
            return found[0]
        raise LookupError(f"no control {label!r} in: {self.text}")

    def select(self, selector):
        return self._in_some_tab(lambda: self.dom.select(selector))

    def enabled(self, name):
        return not self.button(name).has_attr("aria-disabled")

    def _send(self, element, *args, act=None):
        owner = (
            element if element.has_attr("data-to") else element.find_parent(attrs={"data-to": True})
        )
        named = [owner[key] for key in ("data-arg", "data-more") if owner.has_attr(key)]
        self.event(act or owner["data-act"], owner["data-to"], *named, *args)

    def click(self, element):
        self._send(element)

    def press(self, name, wait=True):
        assert self.enabled(name), self.text
        self._send(self.button(name))
        if wait:
            assert self.panel.wait(90)
            self.refresh()

    def type(self, label, text):
        self._send(self.control(label), text)

    def pick(self, key, second=False, within="tr"):
        self._send(self.select(f'{within}[data-pick="{key}"]')[0], key, *["second"] * second)

    def cell(self, act, pane, number):
        self._send(self.select(f'[data-cells="{pane}"]')[0], pane, number, act=act)

    def rows(self, table):
        rows = self.select(f'table[aria-label="{table}"] tbody tr')
        return [[" ".join(cell.get_text(" ").split()) for cell in row.select("td")] for row in rows]

    def until(self, words):
        deadline = time.monotonic() + 90
        while words not in self.text:
            assert time.monotonic() < deadline, self.text
            time.sleep(0.05)
            self.refresh()


@pytest.fixture
def use():
    pytest.importorskip("bs4")
    pytest.importorskip("anywidget")
    users = []

    def opened(*args, **options):
        users.append(User(wb.show(*args, **options)))
        return users[-1]

    yield opened
    for user in users:
        router = user.panel._router
        user.panel.close()
        assert router is None or router.wait(60)
