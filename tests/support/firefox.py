"""The installed Firefox, driven through Marionette. Playwright can drive only a build of its own."""

import json
import os
import shutil
import socket
import subprocess

from support.waiting import until

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")


class FirefoxError(Exception):
    pass


class Firefox:
    """It sends to `proxy` all that is not for loopback. Frames are named by their depth."""

    def __init__(self, profile, proxy):
        host, port = proxy.split(":")
        # The preferences that are recommended for automation would turn off a reader's protections.
        preferences = {"marionette.port": 0, "remote.prefs.recommended": False, "network.proxy.type": 1}
        preferences |= {"media.cubeb.force_mock_context": True, "network.dns.disabled": True}
        preferences |= {
            "datareporting.policy.dataSubmissionEnabled": False,
            "browser.aboutwelcome.enabled": False,
        }
        preferences |= {
            "browser.newtabpage.enabled": False,
            "browser.startup.page": 0,
            "dom.ipc.processPrelaunch.enabled": False,
        }
        for scheme in ("http", "ssl"):
            preferences |= {f"network.proxy.{scheme}": host, f"network.proxy.{scheme}_port": int(port)}
        profile.mkdir()
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
        (profile / "user.js").write_text("".join(lines))
        self._process = subprocess.Popen(
            [PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=os.environ | {"HOME": str(profile)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        noted = profile / "MarionetteActivePort"
        try:
            until(lambda: noted.exists() and noted.read_text())
            with socket.create_connection(("127.0.0.1", int(noted.read_text()))) as connection:
                self._stream = connection.makefile("rwb")
            self._receive()
            self.ask("NewSession", acceptInsecureCerts=True)
        except BaseException:
            self._process.kill()
            raise

    def stop(self):
        self._stream.close()
        self._process.kill()
        self._process.wait()

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise FirefoxError(error["message"])
        return result.get("value", result) if isinstance(result, dict) else result

    def open(self, url):
        self.ask("Navigate", url=url)

    def evaluate(self, expression, depth=0):
        self._enter(depth)
        return self.ask("ExecuteScript", script=f"return {expression}", args=[])

    def expect(self, expression, expected, depth=0):
        """Waits for the value, through any change of page."""
        seen = []

        def holds():
            try:
                seen.append(self.evaluate(expression, depth))
            except FirefoxError as error:
                seen.append(error)
            return seen[-1] == expected

        try:
            until(holds)
        finally:
            assert seen[-1] == expected, seen[-1]

    def click(self, selector, depth=0):
        self.ask("ElementClick", id=self._find(selector, depth))

    def type(self, selector, text, depth=0):
        self.ask("ElementSendKeys", id=self._find(selector, depth), text=text)

    def _find(self, selector, depth):
        self.expect(f"document.querySelector({json.dumps(selector)}) !== null", True, depth)
        (element,) = self.ask("FindElement", using="css selector", value=selector).values()
        return element

    def _enter(self, depth):
        self.ask("SwitchToFrame", id=None)
        for _ in range(depth):
            self.ask("SwitchToFrame", id=0)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))
