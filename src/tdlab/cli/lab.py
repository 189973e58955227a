"""`tdlab lab`: watch learning in a browser."""

import threading
import webbrowser

from tdlab.cli.options import Count, Json
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number
from tdlab.errors import count


def lab(*, port: Count = None, no_browser: bool = False, json: Json = False) -> None:
    """Paint a grid in your browser, and watch two methods learn it.

    Args:
        port: The default is 8642, or any that is free.
        no_browser: Only print the address.
    """
    from tdlab.lab.server import listen, server

    with listen(None if port is None else count("port", as_number(port), high=65535)) as listener:
        serving, url = server(), "http://{}:{}/".format(*listener.getsockname())
        show_json({"url": url}) if json else show(f"The lab is at {url} until you press Ctrl-C.")
        if not no_browser:  # in a thread, as some browsers do not return until they close
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        serving.run([listener])
