"""Debian's Firefox, which Playwright cannot drive, over its own protocol Marionette."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support.environment import PATIENCE_SECONDS, require_tool, wait_for
from support.process import background

ENTER, ESCAPE = "\ue007", "\ue00c"
PREFERENCES = {
    "marionette.port": 0,
    "browser.download.folderList": 2,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
    # It is to reach nothing but the test's own server, which it knows by address.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rwb")
        self.receive()
        self.call("WebDriver:NewSession")

    def receive(self) -> Any:
        """A message is its length, a colon and JSON."""
        length = b""
        while (digit := self.stream.read(1)) != b":":
            assert digit, "Firefox has gone"
            length += digit
        return json.loads(self.stream.read(int(length)))

    def call(self, command: str, **parameters: object) -> Any:
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def visit(self, url: str) -> None:
        self.call("WebDriver:Navigate", url=url)

    def resize(self, width: int, height: int) -> None:
        self.call("WebDriver:SetWindowRect", width=width, height=height)
        wait_for(lambda: self.evaluate("innerWidth") == width, f"a view of {width} px")

    def evaluate(self, expression: str) -> Any:
        return self.call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def expect(self, selector: str, text: str) -> None:
        """Waits until an element has the text, and the page has every answer."""
        holds = f"""!document.querySelector("[aria-busy]") &&
            document.querySelector({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"""
        wait_for(lambda: self.evaluate(holds), f"{text!r} in {selector}")

    def point(self, selector: str, fraction: float, y: float) -> dict[str, object]:
        """A move to a fraction of an element's width, `y` pixels below its top."""
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        x = box["x"] + fraction * box["width"]
        return {"type": "pointerMove", "x": round(x), "y": round(box["y"] + y)}

    def drag(self, selector: str, start: float, end: float, y: float = 5) -> None:
        down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
        steps = [self.point(selector, start, y), down, self.point(selector, end, y), up]
        self.act("pointer", steps)

    def click(self, selector: str, fraction: float = 0.5, y: float = 5) -> None:
        self.drag(selector, fraction, fraction, y)

    def press(self, keys: str) -> None:
        self.act("key", [{"type": way, "value": k} for k in keys for way in ("keyDown", "keyUp")])

    def act(self, device: str, steps: object) -> None:
        source = {"type": device, "id": device, "actions": steps}
        self.call("WebDriver:PerformActions", actions=[source])
        self.call("WebDriver:ReleaseActions")  # Or two clicks in a row would be a double click.


@contextmanager
def firefox(home: Path) -> Iterator[Firefox]:
    """Keeps its profile in `home`, and saves downloads there."""
    profile = home / "profile"
    (profile / "chrome").mkdir(parents=True)
    # Its toolbars would keep the window 500 px wide.
    (profile / "chrome/userChrome.css").write_text(
        ":root, body { min-width: 0 !important } #navigator-toolbox { display: none !important }"
    )
    preferences = PREFERENCES | {"browser.download.dir": str(home)}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [require_tool("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    environment = os.environ | {"HOME": str(home), "TZ": "UTC"}
    with background(command, env=environment, stdout=subprocess.DEVNULL):
        announced = profile / "MarionetteActivePort"
        port = wait_for(lambda: announced.exists() and announced.read_text(), "Firefox to start")
        with socket.create_connection(("127.0.0.1", int(port)), PATIENCE_SECONDS) as connection:
            yield Firefox(connection)
