"""The system's Firefox, headless, driven over its Marionette port. Playwright cannot drive an ESR release."""

import contextlib
import json
import os
import socket
import subprocess
import time

from dfe_emu.children import ChildProcess
from tests.support.daemons import until

PROGRAM = "firefox-esr"
PREFERENCES = {
    "marionette.port": 0,
    # With no names and no proxy, all that it can reach is the address that a test gives it.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
}


class Firefox:
    """A message is its length, a colon and JSON. The commands are WebDriver's."""

    def __init__(self, line):
        self._line = line
        self._receive()
        self.call("NewSession")

    def _receive(self):
        size = b""
        while not size.endswith(b":"):
            byte = self._line.read(1)
            assert byte, "Firefox has gone"
            size += byte
        return json.loads(self._line.read(int(size[:-1])))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._line.write(b"%d:%s" % (len(message), message))
        self._line.flush()
        _, _, error, answer = self._receive()
        assert not error, error
        return answer.get("value") if isinstance(answer, dict) else answer

    def each(self, selector, expression):
        """The value of an expression in `one`, for each element that is shown."""
        # Callers poll, and each script costs Firefox far more than a request costs the daemon.
        time.sleep(0.1)
        shown = "[...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility())"
        return self.call(
            "ExecuteScript", script=f"return {shown}.map((one) => {expression})", args=[selector]
        )

    def texts(self, selector):
        return self.each(selector, "one.textContent")

    def find(self, selector):
        """Waits for it."""
        (number,) = until(lambda: self.each(selector, "one"))[0].values()
        return number

    def click(self, selector):
        self.call("ElementClick", id=self.find(selector))

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self.find(selector), text=text)


@contextlib.contextmanager
def firefox(folder):
    """Its profile and home are the folder."""
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
    command = [PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", folder]
    environment = os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with contextlib.ExitStack() as parts:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = parts.enter_context(ChildProcess(command, env=environment, **quiet))
        parts.callback(process.kill)
        announced = folder / "MarionetteActivePort"
        port = int(until(lambda: announced.exists() and announced.read_text()))
        line = parts.enter_context(socket.create_connection(("127.0.0.1", port), timeout=120))
        yield Firefox(parts.enter_context(line.makefile("rwb")))
