"""Whatever a notebook does, it is confined, it ends, and the answers that it gave come back."""

import ensurepip
import json
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from mlecourse.marking import runner as running
from mlecourse.marking import sandbox
from mlecourse.marking.runner import Runner
from mlecourse.marking.sandbox import Bubblewrap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the notebooks use Linux's calls")
OPENING = (
    "import os, signal, subprocess, sys, time, mlecourse as mle\n"
    "tell = mle.Sheet('t', format=1).answer"
)


@pytest.fixture(scope="module")
def runners(solution):
    os.environ["INSTRUCTOR_NOTE"] = "private"
    try:
        box = Bubblewrap.find([solution])
    except OSError:
        box = None
    with Runner(box, 30, warm=True) as boxed, Runner(None, 30, warm=True) as bare:
        yield {"bubblewrap": boxed, "cold": Runner(box, 30, warm=False), "bare": bare}
    del os.environ["INSTRUCTOR_NOTE"]


@pytest.fixture
def run(request, runners, notebooks):
    """Runs cells, and gives the status and what they handed in with `tell`."""
    runner = runners[request.param]
    if request.param != "bare" and not runner.bubblewrap:
        pytest.skip(runner.protection)

    def run(*cells, timeout=30, memory=sandbox.MEMORY):
        runner.timeout, runner.memory = timeout, memory
        result = runner.run(notebooks.of(OPENING, *cells), {})
        records = map(json.loads, result.records)
        assert runner.warm == (request.param != "cold")
        return result.status, {r["question"]: r["value"] for r in records if "question" in r}

    run("")  # The imports are over before any clock starts.
    return run


warm = pytest.mark.parametrize("run", ["bubblewrap", "bare"], indirect=True)
sandboxed = pytest.mark.parametrize("run", ["bubblewrap", "cold"], indirect=True)


@pytest.mark.parametrize("run", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize(
    "code",
    [
        "name = input('Name? '); age = int(input()); import getpass; getpass.getpass()",
        "while input() != 'stop': pass",
        "%pip install nothing-of-this-name\n%matplotlib widget\n%load_ext autoreload\n!echo hi",
        "%time x = 1\n%config InlineBackend.figure_format = 'retina'\nlen?",
        "import not_installed_here as sns\nsns.set_theme()",
        "open('my-own-data.csv')",
        "import asyncio\nawait asyncio.sleep(0)",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show(); plt.savefig('a.png')",
        "import ipywidgets as w\ndisplay(w.FloatSlider()); w.interact(lambda p: p, p=(0, 1))",
        "print('x' * 50_000_000); print('x' * 1000, file=sys.stderr)",
        "breakpoint(); exit()",
        "mle.progress()",
        "%%time\nimport not_installed_here",
        "%%timeit -n 1000000000\nimport not_installed_here",
        "%%capture\nimport not_installed_here",
        r"note = 'Both $\xi$ and $\underline{x}$'",
        "import threading; threading.Thread(target=time.sleep, args=[600]).start()",
    ],
)
def test_an_answer_later_in_the_same_cell_arrives(run, code):
    assert run(f"{code}\ntell('a', 1)") == ("ok", {"a": 1})


@warm
def test_an_error_ends_only_its_cell(run):
    cells = [
        "1 / 0\ntell('never', 1)",
        "def (",
        "def f(): f()\nf()",
        "sys.exit(1)",
        "raise KeyboardInterrupt",
    ]
    assert run(*cells, "%%time\ntell('a', 1)", "2 + 3", "tell('b', _)") == ("ok", {"a": 1, "b": 5})


@warm
@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("while not signal.signal(signal.SIGTERM, signal.SIG_IGN) is ...: print(1)", "timeout"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "timeout after"),
        ("tell.__self__._recorder.write('#end ok'); time.sleep(600)", "timeout after"),
        ("sum(iter(int, 1))", "timeout after"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("os._exit(0)", "crashed"),
        ("os.killpg(0, signal.SIGKILL)", "crashed"),
        ("import numpy; numpy.ones(10**9)", "out of memory"),
        ("bytearray(10**11)", "out of memory"),
        ("while True: tell('flood', 'x' * 100_000)", "too many answers"),
        ("[subprocess.Popen(['sleep', '60']) for _ in range(80)][0].wait()", "too many proc"),
    ],
)
def test_a_disaster_costs_no_other_answer(run, code, status):
    cells = "tell('a', 1)", f"b = 2\n{code}", "tell('b', b)"
    ending, told = run(*cells, timeout=2 if "timeout" in status else 30)
    assert ending.startswith(status) and ending.endswith("in code cell 3")
    assert (told["a"], told["b"]) == (1, 2)


@pytest.mark.parametrize("run", ["bare"], indirect=True)
def test_each_disaster_is_named_up_to_a_limit(run):
    ending, told = run(*(f"tell('q{k}', 1); os._exit(1)" for k in range(9)))
    assert ending == "; ".join(f"crashed in code cell {k}" for k in range(2, 6))
    assert list(told) == ["q0", "q1", "q2", "q3"]


@warm
@pytest.mark.parametrize("system", ["Linux", "macOS"])
def test_memory_is_watched_where_the_kernel_does_not_limit_it(run, monkeypatch, system):
    def refuse(process):
        raise psutil.AccessDenied(process.pid)

    if system == "macOS":
        monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    # Shared memory is outside the kernel's limit.
    code = "import mmap; x = mmap.mmap(-1, 2**29); x[::4096] = bytes(2**17); time.sleep(600)"
    assert run(f"if True: {code}", memory=2**29)[0] == "out of memory in code cell 2"


def test_an_endless_recursion_is_not_formatted_frame_by_frame(runners, notebooks):
    """IPython would spend seconds on that, for its history."""
    cells = "def f(): f()\nf()", "tell('kept', str(get_ipython().history_manager.__dict__))"
    result = runners["bare"].run(notebooks.of(OPENING, *cells), {})
    assert result.errors[0].startswith("RecursionError in code cell 2")
    assert b"Traceback" not in result.records[-1]


def test_the_first_process_of_a_sandbox_lets_orphans_go():
    """It does so through `_signal`, which is private to Python."""
    check = "import signal; print(signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN)"
    command = [sys.executable, "-I", "-S", "-c", f"{sandbox.IDLE}; {check}"]
    assert subprocess.check_output(command, input=b"").split() == [b"True"]


@warm
@pytest.mark.parametrize("ending", ["", "os._exit(1)", "time.sleep(60)"])
def test_no_process_is_left_behind(run, ending):
    name = uuid.uuid4().hex
    daemon = f"subprocess.run(['setsid', '-f', 'sh', '-c', 'sleep 60; : {name}'], check=True)"
    assert run(f"{daemon}; tell('started', 1)", ending, timeout=1)[1] == {"started": 1}
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert not [command for command in commands if name in " ".join(command)]


@warm
def test_each_notebook_starts_afresh_with_a_scrubbed_environment(run):
    _, first = run("mle.trace = 1; open('left', 'w').close(); tell('folder', os.getcwd())")
    _, told = run(
        "tell('traces', [hasattr(mle, 'trace'), os.path.exists('left')])",
        "tell('environment', str(os.environ) + open('/proc/self/environ').read())",
        "tell('pip', os.path.exists(os.environ['PIP_PYTHON']))",
        "tell('key', 'mlecourse.sheets.key' in sys.modules)",
    )
    assert (told["traces"], told["pip"], told["key"]) == ([False, False], False, False)
    assert "INSTRUCTOR_NOTE" not in told["environment"]
    assert not Path(first["folder"]).exists()


@sandboxed
def test_the_sandbox_shows_nothing_of_the_instructor(run, solution, tmp_path):
    checkout = sandbox.PACKAGE.parent
    (other := tmp_path / "other-student.ipynb").touch()
    private = [solution, other, checkout / "exercises", checkout / ".git", "/etc/passwd"]
    writable = [sandbox.PACKAGE, sandbox.SITES[0], "/", "/dev", "/proc/sys/kernel/hostname"]
    programs = "tell('programs', [os.statvfs(f'/proc/{p}/exe').f_flag for p in (1, 'self')])"
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, told = run(
            f"tell('seen', [p for p in {list(map(str, private))} if os.path.exists(p)])",
            f"tell('writable', [p for p in {list(map(str, writable))} if os.access(p, os.W_OK)])",
            f"import socket; tell('refused', socket.socket().connect_ex({server.getsockname()}))",
            programs,
            "tell('processes', sum(map(str.isdigit, os.listdir('/proc'))))",
            "tell('status', open('/proc/self/status').read())",
            "tell('files', [os.path.realpath(f'/proc/self/fd/{k}') for k in range(50)])",
        )
    assert (told["seen"], told["writable"]) == ([], [])
    assert told["refused"] and told["processes"] == 2
    assert all(int(flags) & os.ST_RDONLY for flags in told["programs"])
    status = dict(line.split(":\t", 1) for line in told["status"].splitlines())
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd", "CapAmb")} == {0}
    assert status["NoNewPrivs"] == "1"
    assert {Path(f).name for f in told["files"] if "/proc/" not in f} == {"null", "events"}


@pytest.mark.parametrize("run", ["bubblewrap"], indirect=True)
def test_sandboxes_share_no_temporary_files_and_have_a_small_disk(run):
    places = ["/tmp/left", "/dev/shm/left"]
    assert run(f"tell('made', [open(p, 'w').write('x') for p in {places}])")[1] == {"made": [1, 1]}
    assert run(f"tell('found', any(map(os.path.exists, {places})))")[1] == {"found": False}
    assert run("try: open('big', 'wb').truncate(2**30)\nexcept OSError: tell('full', 1)")[1]


def test_secrets_inside_a_visible_folder_are_covered(tmp_path, monkeypatch, runners, notebooks):
    if not runners["bubblewrap"].bubblewrap:
        pytest.skip("no bubblewrap")
    site = tmp_path / "site-packages"
    paths = [site / name for name in ("module.py", "key.ipynb", "mlecourse/course/a", "out/b")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    monkeypatch.setattr(sandbox, "SITES", [*sandbox.SITES, site])
    cells = [f"tell('read', open({str(path)!r}).read())" for path in paths]
    box = Bubblewrap.find([paths[1], site / "out"])
    result = Runner(box, 30, warm=False).run(notebooks.of(OPENING, *cells), {})
    assert [json.loads(line)["value"] for line in result.records[1:]] == ["module.py"]


def test_pip_refuses_to_run_even_without_a_sandbox(runners, notebooks):
    wheels = list(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))
    if not wheels:
        pytest.skip("this Python carries no pip")
    pip = [sys.executable, f"{wheels[0]}/pip", "uninstall", "--yes", "nothing-of-this-name"]
    code = f"tell('said', subprocess.run({pip}, capture_output=True, text=True).stderr)"
    runners["bare"].timeout = 30
    said = runners["bare"].run(notebooks.of(OPENING, code), {}).records[-1]
    assert b"Could not locate Python interpreter" in said


def test_the_library_is_imported_once_and_jupyters_server_never(notebooks):
    names = ["mlecourse.models", "mlecourse.sheets.key", "jupyter_server"]
    notebook = notebooks.of(OPENING, f"tell('in', [name in sys.modules for name in {names}])")
    with Runner(None, 60, warm=True, preload=["mlecourse.*"]) as runner:
        assert json.loads(runner.run(notebook, {}).records[-1])["value"] == [True, False, False]


def test_python_starts_afresh_when_the_warm_parent_fails(monkeypatch, notebooks):
    with monkeypatch.context() as patch:
        patch.setattr(running, "SHELL", [sys.executable, "-c", "input()"])
        runner = Runner(None, 30, warm=True).__enter__()
    with runner.stack:
        assert runner.run(notebooks.of("1"), {}).status == "ok"
    assert not runner.warm


def test_python_starts_afresh_where_there_is_no_fork(monkeypatch, notebooks):
    monkeypatch.setattr(sandbox, "CAN_FORK", False)
    with Runner(None, 30, warm=True) as runner:
        assert "There is no sandbox" in runner.protection
        assert runner.run(notebooks.of("1"), {}).status == "ok"


def stand_in(folder, monkeypatch, script):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("setting up uid map: Permission denied", "AppArmor"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("Creating new namespace failed", "containers"),
    ],
)
def test_a_bubblewrap_that_cannot_start_is_explained(tmp_path, monkeypatch, said, advice):
    stand_in(tmp_path, monkeypatch, f"echo 'bwrap: {said}' >&2; exit 1")
    with pytest.raises(OSError, match=f"{said}.*{advice}.*--no-sandbox"):
        Bubblewrap.find([])


@pytest.mark.parametrize("refused", [["--disable-userns"], ["--disable-userns", "--size"]])
def test_options_that_a_setuid_bubblewrap_refuses_are_left_out(tmp_path, monkeypatch, refused):
    script = f"for word; do case $word in {'|'.join(refused)}) exit 1;; esac; done"
    stand_in(tmp_path, monkeypatch, script)
    command = Bubblewrap.find([]).command(tmp_path)
    assert {"--disable-userns", "--size"} - set(command) == set(refused)
    assert "--unshare-all" in command
