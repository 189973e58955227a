"""Numba is never stopped half way. It could keep its lock, and the next sweep's threads would wait for ever."""

import signal
import threading
import time

import pytest
from numba.core.compiler_lock import global_compiler_lock

import tdlab as td
from tdlab.jit.kernels import compiling
from tdlab.usercode import interrupting


def a_built_in():
    return td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0)


def a_simulator():
    return td.QLearning(td.Simulator(lambda s, a, rng: (a, 0.125 * a, s == 1), states=2, actions=2, gamma=0.5), seed=0)


def a_target():
    return td.rules.mellowmax("cliff", alpha=0.5, epsilon=0.1, seed=0)


@pytest.mark.parametrize("new_agent", [a_built_in, a_simulator, a_target])
def test_ctrl_c_waits_for_the_compiler(new_agent, monkeypatch):
    def interrupt_and_release():
        signal.raise_signal(signal.SIGINT)
        release()

    release = global_compiler_lock.release
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(global_compiler_lock, "release", interrupt_and_release)
        new_agent().learn(100_000)
    assert not global_compiler_lock.is_locked()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert new_agent().learn(100).steps == 100


def test_a_thread_that_is_told_to_stop_ends_its_compiling_first(monkeypatch):
    monkeypatch.setattr(interrupting, "PATIENCE", 0.5)
    has_compiled = False
    with pytest.raises(TimeoutError), interrupting.interrupting([threading.get_ident()], TimeoutError):
        with compiling():
            time.sleep(1)
            has_compiled = True
        while True:
            pass
    assert has_compiled


def test_ctrl_c_leaves_no_watcher_to_stop_other_work_later(monkeypatch):
    def start_and_interrupt(thread):
        start(thread)
        raise KeyboardInterrupt

    start, before = threading.Thread.start, set(threading.enumerate())
    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt), interrupting.interrupting([], TimeoutError):
        pass
    assert set(threading.enumerate()) <= before
