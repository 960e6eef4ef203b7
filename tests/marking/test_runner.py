"""Whatever a notebook does, it is confined, it ends, and the answers that it gave come back."""

import ensurepip
import json
import os
import socket
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from mlecourse.marking import runner as running
from mlecourse.marking import sandbox
from mlecourse.marking.runner import Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the notebooks use Linux's calls")
OPENING = (
    "import os, signal, subprocess, sys, time, mlecourse as mle\n"
    "tell = mle.Sheet('t', format=1).answer"
)


@pytest.fixture(scope="module")
def runners(solution):
    os.environ["INSTRUCTOR_NOTE"] = "private"
    with Runner([solution], 30, warm=True) as boxed, Runner([], 30, True, sandboxed=False) as bare:
        yield {"bubblewrap": boxed, "cold": Runner([solution], 30, warm=False), "bare": bare}
    del os.environ["INSTRUCTOR_NOTE"]


@pytest.fixture
def run(request, runners, notebooks):
    """Runs cells, and gives the status and what they handed in with `tell`."""
    runner = runners[request.param]
    if request.param != "bare" and not runner.bubblewrap:
        pytest.skip(runner.protection)

    def run(*cells, timeout=30):
        runner.timeout = timeout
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
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: print(1)", "timeout after"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "timeout after"),
        ("tell.__self__._recorder.write('#end ok'); time.sleep(60)", "timeout after"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("os._exit(0)", "crashed"),
        ("os.killpg(0, signal.SIGKILL)", "crashed"),
        ("import numpy; numpy.ones(10**9)", "out of memory"),
        ("bytearray(10**11)", "out of memory"),
        ("while True: tell('flood', 'x' * 100_000)", "too many answers"),
        ("[subprocess.Popen(['sleep', '60']) for _ in range(80)]; time.sleep(60)", "too many proc"),
    ],
)
def test_answers_before_a_disaster_count(run, code, status):
    ending, told = run("tell('a', 1)", code, timeout=1 if "timeout" in status else 30)
    assert ending.startswith(status) and ending.endswith("in code cell 3")
    assert told["a"] == 1


@warm
def test_memory_is_watched_where_the_kernel_does_not_limit_it(run, monkeypatch):
    monkeypatch.setattr(sandbox, "MEMORY", 300 * 2**20)
    assert run("x = b'x' * 400 * 2**20; time.sleep(60)")[0] == "out of memory in code cell 2"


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
    result = Runner([paths[1], site / "out"], 30, warm=False).run(notebooks.of(OPENING, *cells), {})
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


def test_python_starts_afresh_when_the_warm_parent_fails(monkeypatch, notebooks):
    with monkeypatch.context() as patch:
        patch.setattr(running, "SHELL", [sys.executable, "-c", "input()"])
        runner = Runner([], 30, warm=True).__enter__()
    with runner.stack:
        assert runner.run(notebooks.of("1"), {}).status == "ok"
    assert not runner.warm


def test_a_missing_bubblewrap_is_announced(monkeypatch, notebooks):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sandbox, "CAN_FORK", False)
    with Runner([], 30, warm=True) as runner:
        assert "no bubblewrap sandbox (it is not installed)" in runner.protection
        assert runner.run(notebooks.of("1"), {}).status == "ok"
