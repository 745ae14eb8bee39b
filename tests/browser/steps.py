"""A notebook's first cell, and what a user does in a panel."""

from sources import SAXPY

START = f"""
import numpy as np
import workbench as wb
%load_ext workbench
wb.registry.clear()
saxpy = wb.kernel({SAXPY!r}, flops=2000, bytes=12000)
x, y = np.arange(1000, dtype="f4"), np.zeros(1000, "f4")
cmd = wb.launch(saxpy, 1000, [2.0, x, y, 1000], record_cmd=True)
"""


def enter(panel, label, text):
    box = panel.get_by_label(label, exact=True)
    box.fill(text)
    box.press("Enter")


def button(panel, name):
    return panel.get_by_role("button", name=name, exact=True)


def tab(panel, name):
    panel.get_by_role("tab", name=name, exact=True).click()
    panel.get_by_role("tab", name=name, exact=True, selected=True).wait_for()


def verdict(panel):
    return panel.locator(".wb-verdict").first


def replay(panel, number):
    button(panel, "Replay").click()
    panel.locator(".wb-verdict", has_text=f"Replay {number} ").wait_for()
