"""Where the `tdlab` command begins. It lies outside the package, so that Ctrl-C is heard while that is imported."""

import os
import signal


def main() -> int:
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from tdlab import cli

    signal.signal(signal.SIGINT, usual)
    return cli.main()
