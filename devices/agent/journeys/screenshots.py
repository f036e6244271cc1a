"""Takes a screenshot in which every view that shows a secret, or typed text, is blacked out."""

import io
import re
from collections.abc import Callable
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from devices.android.apps import logs
from devices.android.apps.uiautomator import DEEPEST_VIEW
from devices.android.phone import Phone

if TYPE_CHECKING:
    from uiautomator2 import Device

# A keyboard repeats what was typed among its suggestions.
_KEYBOARD = re.compile(r"inputmethod|honeyboard|swiftkey|keyboard")


def masked_screenshot(phone: Phone, device: "Device", hide: Callable[[str], str]) -> bytes | None:
    from PIL import Image, ImageDraw

    # The screen may change meanwhile, so it is read on both sides of the picture.
    before = device.dump_hierarchy(max_depth=DEEPEST_VIEW)
    png = logs.screenshot(phone)
    after = device.dump_hierarchy(max_depth=DEEPEST_VIEW)
    views = (it for xml in (before, after) for it in ElementTree.fromstring(xml).iter("node"))
    private = [view for view in views if _is_private(view, hide)]
    if png is None or not private:
        return png
    image, masked = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    for view in private:
        left, top, right, bottom = map(int, re.findall(r"-?\d+", view.get("bounds", "")))
        ImageDraw.Draw(image).rectangle((left, top, max(left, right), max(top, bottom)), "black")
    image.save(masked, "PNG")
    return masked.getvalue()


def _is_private(view: ElementTree.Element, hide: Callable[[str], str]) -> bool:
    shown = f"{view.get('text', '')}\n{view.get('content-desc', '')}"
    is_key = bool(shown.strip() and _KEYBOARD.search(view.get("package", "")))
    return view.get("password") == "true" or is_key or hide(shown) != shown
