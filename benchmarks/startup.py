"""Times importing the library and asking for help, each in a fresh process."""

import subprocess
import sys
import time
from statistics import median

COMMANDS = {
    "import sympy, numpy": ["-c", "import sympy, numpy"],
    "import mlecourse": ["-c", "import mlecourse"],
    "the same, and a first model": ["-c", "import mlecourse; mlecourse.models.normal"],
    "mlecourse --help": ["-m", "mlecourse", "--help"],
}


def seconds(arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


rounds = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(11)]
times = [median(column) for column in zip(*rounds, strict=True)]
print("| command | seconds | ratio |\n| --- | --: | --: |")
for name, taken in zip(COMMANDS, times, strict=True):
    print(f"| {name} | {taken:.2f} | {taken / times[0]:.2f} |")
