"""Opens a local page in headless Chromium, over the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass

CHROMIUM = shutil.which("chromium")
PATIENCE_S = 300
# No name resolves, and nothing of Chromium's own calls home. Its sandbox refuses root.
OPTIONS = (
    *("--headless", "--remote-debugging-pipe", "--no-sandbox", "--no-zygote", "--disable-gpu"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-extensions", "--disable-default-apps", "--disable-domain-reliability"),
    *("--disable-breakpad", "--no-pings", "--no-first-run", "--no-proxy-server"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"),
)


@dataclass
class Visit:
    requests: list  # for anything but the page itself and what it holds
    complaints: list  # all that reached the console


class Browser:
    def __init__(self, process):
        self.process, self.pending, self.events, self.calls = process, b"", [], 0
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.pending:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "Chromium is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        if "method" in (message := json.loads(text)):
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, expression):
        how = {"returnByValue": True, "awaitPromise": True}
        reply = self.call("Runtime.evaluate", expression=expression, **how)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)

    def visit(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.evaluate(
            "Promise.allSettled([...document.images].map(it => it.decode())).then(() => 0)"
        )
        urls = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]
        assert path.as_uri() in urls, "the page's own request went unseen"
        return Visit(
            [url for url in urls if url != path.as_uri() and not url.startswith("data:")],
            self.seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"),
        )

    def printed(self):
        """A PDF on A4 paper."""
        paper = {"paperWidth": 8.27, "paperHeight": 11.69}
        return base64.b64decode(self.call("Page.printToPDF", **paper)["data"])


@contextmanager
def browser(folder):
    """All that Chromium writes stays in the folder."""
    # It reads commands on descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", CHROMIUM, *OPTIONS]
    with (folder / "chromium.log").open("w") as log:
        process = subprocess.Popen(
            [*command, f"--user-data-dir={folder / 'profile'}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            start_new_session=True,
        )
    with process:
        try:
            yield Browser(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
