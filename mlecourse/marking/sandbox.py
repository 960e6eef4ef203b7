"""Confine a process: the only file with code that needs POSIX or Linux.

Every submission gets a new bubblewrap sandbox. Starting Python inside it would spend seconds on
imports, so a fork of a process that has made them joins the sandbox instead, as `nsenter` does,
and then gives up every privilege. Where the kernel refuses that, Python does start inside.
"""

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CAN_FORK = sys.platform == "linux"  # The system libraries of macOS do not survive a fork.
MEMORY = 2 * 2**30
DISK = 256 * 2**20
PROCESSES = 64
# Each thread of linear algebra reserves memory that counts against the limit.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

PACKAGE = Path(__file__).parents[1]
SITES = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
LIBRARIES = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
# A sandbox's first process: it lets orphans go, says that it is ready, and waits. The public
# `signal` would double its start-up, for each notebook, so a test pins the private one.
IDLE = "import _signal as s; s.signal(s.SIGCHLD, s.SIG_IGN); print(flush=True); open(0).read()"
# What bubblewrap says when AppArmor denies it a user namespace.
APPARMOR = re.compile(r"uid map: Permission denied|RTM_NEWADDR|[Nn]o permissions to creat")

# From linux/sched.h: the mount, cgroup, UTS, IPC, user, PID and network namespaces.
NAMESPACES = 0x00020000 | 0x02000000 | 0x04000000 | 0x08000000 | 0x70000000
# From linux/prctl.h and linux/capability.h.
SET_PDEATHSIG, CAPBSET_DROP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 24, 36, 38
CAPABILITY_VERSION = 0x20080522
PIDFD_OPEN = 434  # Pythons built for older systems, as conda's are, lack os.pidfd_open.


@dataclass(frozen=True)
class Bubblewrap:
    """Sandboxes that show the system's programs, Python and this library, read-only."""

    options: list[str]
    size: list[str]

    @classmethod
    def find(cls, secrets: Sequence[Path]) -> "Bubblewrap":
        """A sandbox that hides the `secrets`, or an OSError that says how to get one."""
        if sys.platform != "linux":
            raise _refusal("Bubblewrap needs Linux: mark in WSL 2 or a Linux virtual machine.")
        if not (program := shutil.which("bwrap")):
            raise _refusal(
                "Install bubblewrap: `sudo apt install bubblewrap`, or from conda-forge."
            )
        mounts, quota = _mounts(secrets), ["--size", str(DISK)]
        # An old bubblewrap lacks these options, and a setuid one lists them but refuses them.
        for nesting, size in [(["--disable-userns"], quota), ([], quota), ([], [])]:
            options = [program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", *nesting]
            options += ["--die-with-parent", "--new-session", "--as-pid-1"]
            options += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
            options += [*size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
            options += [*size, "--tmpfs", "/tmp", *mounts]
            trial = [*options, sys.executable, "-I", "-S", "-c", ""]
            result = subprocess.run(trial, capture_output=True, text=True, env=LIBRARIES)
            if not result.returncode:
                return cls(options, size)
        advice = "It needs user namespaces, which containers often forbid."
        if APPARMOR.search(result.stderr):
            advice = (
                "It may not make a user namespace. On Ubuntu 24.04 and later, give it the AppArmor "
                'profile under "Protection" in docs/grading.md.'
            )
        raise _refusal(f"Bubblewrap does not start ({result.stderr.strip()}). {advice}")

    def command(self, folder: Path) -> list[str]:
        """A sandbox whose home folder is in memory, and starts as the job's own does."""
        home = folder / "home"
        options = [*self.options, *self.size, "--tmpfs", str(home)]
        for path in home.rglob("*"):
            options += ["--ro-bind", str(path), str(path)] if path.is_file() else []
        return [*options, "--remount-ro", "/", "--chdir", str(home)]

    @contextmanager
    def open(self, folder: Path) -> Iterator[int]:
        """Hold an idle sandbox open, and give the pid of its first process."""
        reader, writer = os.pipe()
        idle = [sys.executable, "-I", "-S", "-c", IDLE]
        command = [*self.command(folder), "--info-fd", str(writer), *idle]
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=null, pass_fds=[writer], env=LIBRARIES
        ) as box:
            os.close(writer)
            with os.fdopen(reader) as info:
                if not (box.stdout and box.stdout.readline()):
                    raise OSError("bubblewrap could not start a sandbox.")
                pid = json.load(info)["child-pid"]
            yield pid

    @contextmanager
    def interpreter(self, folder: Path) -> Iterator[str]:
        """Python on a read-only mount. A fork can reach its own program, as /proc/self/exe."""
        with self.open(folder) as pid:
            yield f"/proc/{pid}/root{Path(sys.executable).resolve()}"


def _refusal(advice: str) -> OSError:
    return OSError(
        f"There is no sandbox to run students' code in, so nothing was marked. {advice} "
        "To let their code run with your own rights instead, add --no-sandbox."
    )


def _mounts(secrets: Sequence[Path]) -> list[str]:
    """Show parts of each prefix, since a prefix may be a home folder or a checkout."""
    python = Path(sys.executable)
    prefixes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
    while python.is_symlink():
        python = Path(os.path.normpath(python.parent / python.readlink()))
        prefixes.add(str(python.parent.parent))
    parts = ["bin", "lib", "lib64", "pyvenv.cfg", "share/fonts", "share/zoneinfo"]
    system = ["/etc/ld.so.cache", "/etc/alternatives", "/etc/fonts", "/nix/store"]
    wanted = {Path(prefix, part) for prefix in prefixes for part in parts}
    wanted = {path for path in (*wanted, *map(Path, system), *SITES, PACKAGE) if path.exists()}
    shown = sorted(path for path in wanted if wanted.isdisjoint(path.parents))

    # An installed copy of the package carries the course's solutions.
    copies = [c for path in shown for c in path.glob("python*/*-packages/mlecourse/course")]
    copies += [PACKAGE / "course", *(site / "mlecourse" / "course" for site in SITES)]
    hidden = sorted({path.resolve() for path in (*secrets, *copies) if path.exists()}, reverse=True)
    options = []
    for path in shown:
        options += ["--ro-bind", str(path), str(path)]
        for secret in hidden:
            if secret.is_relative_to(path.resolve()):
                place = str(path / secret.relative_to(path.resolve()))
                cover = ["--tmpfs", place, "--remount-ro"]
                options += [*(cover if secret.is_dir() else ["--ro-bind", os.devnull]), place]
    return options


def _libc(function: str, *arguments: object) -> int:
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _join(sandbox: int) -> None:
    """Enter a sandbox's namespaces, and drop the capabilities that entering grants."""
    assert sys.platform == "linux"
    last = int(Path("/proc/sys/kernel/cap_last_cap").read_text())
    _libc("setns", _libc("syscall", PIDFD_OPEN, sandbox, 0), NAMESPACES)
    _libc("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for capability in range(last + 1):
        _libc("prctl", CAPBSET_DROP, capability, 0, 0, 0)
    _libc("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def serve(work: Callable[[], None]) -> None:
    """For each line of input, [folder, sandbox], fork a process to do `work`, and print its pid.

    The fork's standard input and output are the files `job` and `events` in the folder.
    """
    assert sys.platform == "linux"
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        folder, sandbox = json.loads(line)
        if pid := os.fork():
            print(pid, flush=True)
            continue
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            os.dup2(os.open(Path(folder, "job"), os.O_RDONLY), 0)
            os.dup2(os.open(Path(folder, "events"), os.O_WRONLY | os.O_APPEND), 1)
            if sandbox:
                _join(sandbox)
            confine(sandboxed=bool(sandbox))
            work()
        finally:
            os._exit(0)


def confine(sandboxed: bool = False, user: str = "") -> None:
    """On Linux, go on in a child, while this process waits to clear up after it."""
    if sys.platform == "linux":
        os.closerange(3, 4096)
        _libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Daemons stay among our descendants.
        if child := os.fork():
            try:
                signal.signal(signal.SIGHUP, lambda *_: sys.exit())
                _libc("prctl", SET_PDEATHSIG, signal.SIGHUP, 0, 0, 0)  # If the grader is killed.
                os.waitpid(child, 0)
            finally:
                if not sandboxed:
                    kill_descendants(psutil.Process())
                os._exit(0)
        if sandboxed:
            os.setsid()
        if user:
            _become(user)


def _become(user: str) -> None:
    assert sys.platform == "linux"
    import pwd

    account = pwd.getpwnam(user)
    for path in [Path.home().parent, Path.home(), *Path.home().rglob("*")]:
        os.chown(path, account.pw_uid, account.pw_gid)
    os.setgroups([])
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def limit_resources(memory: int) -> None:
    """Where the kernel does not enforce a limit on memory, the runner's watch is the only one."""
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_FSIZE: DISK, resource.RLIMIT_CORE: 0}
    limits |= {resource.RLIMIT_DATA: memory} if sys.platform == "linux" else {}
    for kind, limit in limits.items():
        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(kind, (limit, limit))


def descendants(process: psutil.Process) -> list[psutil.Process]:
    """Its children, their children, and so on. One that has ended has none."""
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []


def alive(process: psutil.Process) -> bool:
    """Whether it is still running, and not merely waiting to be reaped."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def kill_descendants(process: psutil.Process) -> None:
    """End everything that a process started."""
    for _ in range(100):  # They may be multiplying.
        if not (living := [child for child in descendants(process) if alive(child)]):
            return
        for child in living:
            with suppress(psutil.Error):
                child.kill()


def kill(process: psutil.Process) -> None:
    """End a process, everything that it started, and the group that it leads."""
    if alive(process):
        kill_descendants(process)
        with suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
