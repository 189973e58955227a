"""The command when its surroundings fail. Each case ends with one line at most, and loses nothing."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tdlab as td
from tdlab.cli import main

COMMAND = Path(sys.executable).with_name("tdlab")
TRAIN = "train tiny --alpha 0.5 --epsilon 0.1 --steps 100"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, limit=None, **keywords):
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 120} | keywords
    return subprocess.run(
        [COMMAND, *line.split()], preexec_fn=limit and (lambda: resource.setrlimit(*limit)), **keywords
    )


def patched(setup, line):
    code = f"import os, signal, sys, time\n{setup}\nfrom tdlab_command import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("option", ["--save old.npz", "--csv old.csv", "--plot old.png"])
def test_a_full_disk_keeps_the_old_file_and_shows_the_result(option):
    old = Path(option.split()[1])
    old.write_text("precious")
    done = run(f"{TRAIN} {option}", (resource.RLIMIT_FSIZE, (50, 50)))
    assert done.returncode == 2 and done.stderr.splitlines()[-1] == f"tdlab: cannot write {old}: File too large"
    assert "greedy policy" in done.stdout and "Traceback" not in done.stderr
    assert list(Path().iterdir()) == [old] and old.read_text() == "precious"


def test_a_kill_during_a_write_keeps_the_old_file():
    td.QLearning("tiny", alpha=0.5, epsilon=0.1).learn(7).save("a.npz")
    done = patched("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", f"{TRAIN} --save a.npz")
    assert done.returncode == -signal.SIGKILL and td.load("a.npz").steps == 7


def test_ctrl_c_during_a_write_that_will_not_stop_leaves_no_draft():
    setup = (
        "import hashlib\nos.fsync = lambda _: os.kill(os.getpid(), 2) or hashlib.pbkdf2_hmac('sha1', b'', b'', 2**30)"
    )
    done = patched(f"{setup}\nsignal.signal(2, lambda *_: None)", "solve tiny --plot a.png")
    assert (done.returncode, done.stderr, list(Path().iterdir())) == (130, "", [])


def test_ctrl_c_while_the_package_is_imported():
    setup = (
        "sys.addaudithook(lambda event, name: event == 'import' and name[0] == 'gymnasium' and os.kill(os.getpid(), 2))"
    )
    done = patched(setup, "envs")
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_a_named_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE, text=True) as reader:
        assert main([*TRAIN.split(), "--csv", "pipe"]) == 0
        assert reader.communicate(timeout=60)[0].startswith("state,row,column") and Path("pipe").is_fifo()


@pytest.mark.parametrize(("line", "status"), [("--help", 0), ("--version", 0), ("solve nowhere", 2)])
def test_a_closed_pipe_changes_no_status(line, status):
    reader, writer = os.pipe()
    os.close(reader)
    assert run(line, stdout=writer, stderr=writer).returncode == status
    os.close(writer)


def test_output_to_a_full_disk_is_reported():
    with Path("/dev/full").open("w") as full:
        done = run("solve tiny", stdout=full, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    assert (done.returncode, done.stderr) == (2, "tdlab: cannot write the output: No space left on device\n")


def test_absurd_sizes_are_refused_under_a_memory_cap():
    Path("huge.py").write_text(
        "import tdlab\nenv = tdlab.Simulator(lambda s, a, rng: (s, 0, 0), states=10**8, actions=9)"
    )
    done = run("train huge.py", (resource.RLIMIT_AS, (4 * 10**9,) * 2), env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "7.2 GB; there are 4.0 GB" in done.stderr


def test_bash_completes_commands_and_options(capsys):
    assert main(["completion", "bash"]) == 0
    Path("complete.sh").write_text(capsys.readouterr().out)
    for words, expected in ("tdlab sw", "sweep"), ("tdlab train cliff --alp", "--alpha"):
        script = (
            f"source complete.sh; COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _tdlab; echo ${{COMPREPLY[@]}}"
        )
        assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == [expected]
