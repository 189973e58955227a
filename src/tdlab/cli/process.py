"""Settings that belong to the whole process, for when tdlab is the program."""

import atexit
import gc
import io
import os
import signal
import socket
import sys
import threading
import time

from tdlab.io.files import discard_drafts

INTERRUPTED = 130
GRACE = 0.8  # seconds that a command has to wind up after Ctrl-C
interrupted = threading.Event()
saving = threading.Lock()  # held until what must not be lost is written, however long that takes


def prepare() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for users' labels on an ASCII terminal
    usual = sys.unraisablehook  # Ctrl-C can land in a finaliser, where Python would print it and carry on
    sys.unraisablehook = lambda fault: None if interrupted.wait(0.05) else usual(fault)
    # Imports make many lasting objects, and searching them for garbage would take a good part of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    signals, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_exit_after_ctrl_c, args=(signals, sender), daemon=True).start()


def _exit_after_ctrl_c(signals: socket.socket, sender: socket.socket) -> None:
    """No KeyboardInterrupt is raised inside a long compilation or factorisation, but this thread hears Ctrl-C."""
    with signals, sender:
        while signals.recv(1)[0] != signal.SIGINT:
            pass
        interrupted.set()
        time.sleep(GRACE)
        with saving:
            discard_drafts()
            os._exit(INTERRUPTED)
