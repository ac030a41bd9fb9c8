"""One Chromium, cut off from the network. It shows one page at a time, so a bad page harms no other."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import psutil
from playwright.async_api import Browser, CDPSession, Error, Playwright

from crawler.fetch.browser.installation import Installation
from crawler.fetch.browser.job import NoBrowser
from crawler.fetch.browser.window import Window

PAGES_PER_BROWSER = 100

_DISABLED_FEATURES = (
    # This list replaces Playwright's, of which these matter here.
    "AvoidUnnecessaryBeforeUnloadCheckSync,AvoidCorsURLLoaderRestartOnRedirect,PaintHolding,MediaRouter",
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,OptimizationHints,NetworkTimeServiceQuerying",
    "WebRtcHideLocalIpsWithMdns",  # it would send multicast
    "LocalNetworkAccessChecks",  # the address guard decides
    "Prerender2",
    "RenderDocument,ProactivelySwapBrowsingInstance",  # they make each navigation costlier
    # Each would cost a process for every page.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton",
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
)
_ARGUMENTS = [
    # Whatever is not intercepted must use a proxy whose name, like every name and address, does not resolve.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's name for it
    "--disable-quic",
    "--disable-gpu",
    "--js-flags=--max-old-space-size=512",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
]
# The worker's own environment holds secrets.
_PROFILE = re.compile(r"--user-data-dir=(.*?playwright_chromiumdev_profile-\w+)")
_VARIABLES = re.compile(r"PATH|HOME|USER|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|FONTCONFIG_\w+|LD_LIBRARY_PATH")
_SECONDS_TO_CLOSE = 5.0


class Chromium:
    def __init__(self, browser: Browser, session: CDPSession, process: psutil.Process) -> None:
        self.browser, self.session, self._process = browser, session, process
        found = _PROFILE.search(" ".join(process.cmdline()))
        self._profile = found[1] if found else None
        self.window: Window | None = None
        self.pages_left = PAGES_PER_BROWSER
        self.on_request: Callable[[dict[str, Any]], None] | None = None
        session.on("Fetch.requestPaused", self._on_paused)

    async def _on_paused(self, event: dict[str, Any]) -> None:
        if self.on_request:
            self.on_request(event)
            return
        with suppress(Exception):  # the last words of a page that is over
            refusal = {"requestId": event["requestId"], "errorReason": "BlockedByClient"}
            await self.session.send("Fetch.failRequest", refusal)

    @classmethod
    async def launch(cls, driver: Playwright, installation: Installation) -> Self:
        try:
            browser = await driver.chromium.launch(
                executable_path=installation.executable,
                chromium_sandbox=installation.sandbox,
                args=_ARGUMENTS,
                ignore_default_args=["--disable-popup-blocking", "--disable-ipc-flooding-protection"],
                env={name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)},
                handle_sigint=False,  # a terminal signals the whole group, and the worker has pages to finish
                handle_sigterm=False,
                handle_sighup=False,
                timeout=60_000,
            )
        except Error as error:
            raise NoBrowser(_cause(error.message, installation)) from None
        # On the browser's own session, interception covers workers, frames and each hop of a redirect.
        session = await browser.new_browser_cdp_session()
        await session.send("Fetch.enable")
        processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        pid = next(each["id"] for each in processes if each["type"] == "browser")
        return cls(browser, session, psutil.Process(pid))

    async def close(self) -> None:
        try:
            with suppress(Exception):  # a dead driver raises a plain Exception
                await asyncio.wait_for(self.browser.close(), _SECONDS_TO_CLOSE)
        finally:
            self.kill()

    def remove_profile(self) -> None:
        """The driver does not always get round to it after a browser has died."""
        if self._profile:
            shutil.rmtree(self._profile, ignore_errors=True)

    def kill(self) -> None:
        with suppress(psutil.Error):
            for process in [*self._process.children(recursive=True), self._process]:
                with suppress(psutil.Error):
                    process.kill()


def _cause(message: str, installation: Installation) -> str:
    if installation.sandbox and re.search("No usable sandbox|sandboxing failed|new namespace", message):
        return "its sandbox is unusable; allow user namespaces, or set CRAWLER_BROWSER_SANDBOX=0"
    complaints = re.findall(r"\[err\] (.+)", message) or message.splitlines()[:1]
    return "".join(filter(str.isprintable, complaints[-1]))[:300].rstrip(".")
