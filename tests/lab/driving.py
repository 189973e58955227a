"""Using the lab's page as a person does."""

import base64
import json
import math
import re
import threading
from contextlib import contextmanager
from decimal import Decimal
from urllib.parse import unquote

from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from tdlab.lab.server import listen, server

CLIFF = "gamma: 1\n" + "............\n" * 3 + "SCCCCCCCCCCG"
A, B = ".panel:first-child", ".panel:last-child"


@contextmanager
def serving(lab, port=0):
    with listen(port) as listener:
        running, address = server(lab), listener.getsockname()
        assert address[0] == "127.0.0.1"
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        try:
            yield "http://{}:{}/".format(*address)
        finally:
            running.should_exit = True
            thread.join()


def link(**content):
    return "#" + base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


def number(text):
    return Decimal(text.strip("()").replace("−", "-"))


def sums_hold(lines):
    """Works each line's arithmetic out again, as on a calculator. Returns how many lines had any."""
    found = [match for line in lines if (match := re.fullmatch(r"[^=]+= (?:[^=]+= )?([-−(\d][^=]*) = (\S+).*", line))]
    for match in found:
        terms = match[1].replace(" − ", " + -1 × ").split(" + ")
        total, shown = sum(math.prod(map(number, term.split(" × "))) for term in terms), number(match[2])
        assert total.quantize(shown) == shown or abs(total - shown) * 2 == Decimal(1).scaleb(shown.as_tuple().exponent)
        assert abs(total - shown) <= max(abs(number(x)) for term in terms for x in term.split(" × ")) / 1000, match[0]
    return len(found)


class Page:
    def __init__(self, browser, url):
        self.browser, self.url, self.script = browser, url, browser.execute_script

    def resize(self, width, height, phone=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone})

    def visit(self, fragment=""):
        """With none of an earlier visit's state."""
        if fragment:  # or the browser would not load the page again
            self.script("sessionStorage.clear()")
            self.browser.get("about:blank")
        self.browser.get(self.url + fragment)
        self.idle()

    def follow(self, **content):
        """Paste a link into the open page."""
        arrived = "return new Promise((done) => addEventListener('hashchange', () => done()))"
        self.script(f"location.hash = arguments[0]; {arrived}", link(**content))
        self.idle()

    def wait(self, condition):
        return WebDriverWait(self.browser, 120, 0.01).until(lambda _: condition())

    def idle(self):
        self.wait(lambda: self.script("return document.body?.ariaBusy") == "false")

    def find(self, css, i=0):
        return self.script("return document.querySelectorAll(arguments[0])[arguments[1]]", css, i)

    def each(self, css, expression):
        return self.script(f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})", css)

    def texts(self, css):
        """Of those that can be seen."""
        return [text for text in self.each(css, "it.checkVisibility() ? it.textContent : null") if text is not None]

    def text(self, css):
        return " ".join(self.texts(css))

    def boxes(self, css):
        return self.each(css, "it.getBoundingClientRect().toJSON()")

    def click(self, css):
        """By script, which is several times quicker than moving the pointer."""
        self.script("document.querySelector(arguments[0]).click()", css)
        self.idle()

    def type(self, css, text, i=0):
        self.find(css, i).send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.DELETE, Keys.TAB)
        self.idle()

    def select(self, css, value, i=0):
        Select(self.find(css, i)).select_by_value(value)
        self.idle()

    def pick(self, name):
        self.click("#open")
        self.click(f'#picker [value="{name}"]')

    def cell(self, row, column, panel=A):
        return f"{panel} [role=row]:nth-child({row + 1}) .cell:nth-child({column + 1})"

    def middle(self, place):
        (box,) = self.boxes(self.cell(*place))
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def mouse(self, kind, point):
        event = {"type": kind, "button": "left", "buttons": int(kind != "mouseReleased"), "clickCount": 1}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event | point)

    def drag(self, brush, *places):
        """The pointer leaps from each place to the next."""
        self.click(f'#brushes [value="{brush}"]')
        first, *others = map(self.middle, places)
        self.mouse("mousePressed", first)
        for point in others:
            self.mouse("mouseMoved", point)
        self.mouse("mouseReleased", (others or [first])[-1])
        self.idle()

    def swipe(self, *points):
        kinds = ["touchStart", *["touchMove"] * (len(points) - 1), "touchEnd"]
        for kind, touches in zip(kinds, [*([point] for point in points), []], strict=True):
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        self.idle()

    def steps(self):
        return int(re.match(r"Step ([\d,]+)", self.texts(".count")[0])[1].replace(",", ""))

    def run(self, steps):
        """At full speed, for at least so many steps."""
        self.find("#speed").send_keys(Keys.END)
        self.script("document.getElementById('run').click()")
        self.wait(lambda: self.steps() >= steps)
        self.click("#run")

    def episode(self):
        self.click("#episode")
        self.wait(lambda: self.text("#run") == "Run")

    def download(self):
        return unquote(self.each("#download", "it.href")[0].partition(",")[2])

    def rows(self):
        return self.download().partition("\n\n")[2].split()

    def readout(self, panel=A):
        lines = self.each(f"{panel} .readout tr", "[...it.children].map((entry) => entry.textContent)")
        return {name: entries for name, *entries in lines}
