"""Opens a page in Chromium as a desktop, a phone and a printer would, and prints its text.

Fails on a console message, a request, an element that our pages never have, or sideways scrolling.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright


def show(browser: Browser, url: str, width: int, dark: bool) -> str:
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme="dark" if dark else "light")
    troubles: list[str] = []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("request", lambda request: troubles.append(request.url) if request.url != url else None)
    page.goto(url)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.locator("script, img, iframe, object").count() == 0, "text became markup"
    assert page.evaluate("document.documentElement.scrollWidth") <= width, f"it scrolls sideways at {width} px"
    assert all((plot.bounding_box() or {"width": 0})["width"] > width / 4 for plot in page.locator(".plot").all())
    is_white = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert is_white != dark, "it ignores the colour scheme"
    assert len(page.pdf()) > 1000
    assert not troubles, troubles
    return page.locator("body").text_content() or ""


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    address = Path(sys.argv[1]).resolve().as_uri()
    show(chromium, address, 360, dark=True)
    print(show(chromium, address, 1280, dark=False))
