"""`tdlab lab`: watch learning in a browser."""

import threading
import webbrowser
from typing import Annotated

from cyclopts import Parameter

from tdlab.cli.methods import method_named
from tdlab.cli.options import Count, Json
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number, split
from tdlab.errors import count


def lab(
    file: Annotated[str | None, Parameter(help="A map file to open, or a built-in grid's name.")] = None,
    /,
    *,
    method: Annotated[str | None, Parameter(metavar="FILE.py:NAME")] = None,
    port: Count = None,
    no_browser: bool = False,
    json: Json = False,
) -> None:
    """Paint a grid in your browser, and watch two methods learn it.

    Args:
        method: Your own method, or one of td.rules, to put beside a built-in one. Commas separate several.
        port: The default is 8642, or any that is free.
        no_browser: Only print the address.
    """
    from tdlab.lab.boards import named_grid
    from tdlab.lab.choices import offered
    from tdlab.lab.server import Lab, listen, server

    named = {name: method_named(name) for name in split("method", method)} if method is not None else {}
    serving = server(Lab(None if file is None else named_grid(file), offered(named)))
    with listen(None if port is None else count("port", as_number(port), high=65535)) as listener:
        url = "http://{}:{}/".format(*listener.getsockname())
        show_json({"url": url}) if json else show(f"The lab is at {url} until you press Ctrl-C.")
        if not no_browser:  # in a thread, as some browsers do not return until they close
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        serving.run([listener])
