"""Chromium, for the pages that the command writes. Tests get it from the `browser` fixture."""

import os
import shutil
from pathlib import Path
from typing import Any

from harness.box import TIMEOUT
from harness.needs import Missing, need_program

QUIET = [
    "--headless",
    "--enable-unsafe-swiftshader",  # WebGL with no GPU, which speedscope needs
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1220,600",
]


def open_browser(folder: Path) -> Any:
    need_program("chromium", "chromedriver")
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        raise Missing("needs python3-selenium") from None
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*QUIET, *as_root, f"--user-data-dir={folder}"]:
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def wait_for(browser: Any, script: str) -> None:
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, TIMEOUT, poll_frequency=0.1).until(lambda _: browser.execute_script(script))


def errors(browser: Any) -> list[dict]:
    return [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
