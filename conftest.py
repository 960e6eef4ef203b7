"""Settings shared by the unit tests and the notebooks that nbval runs."""

import os
import re

from hypothesis import settings
from nbval.kernel import RunningKernel
from nbval.plugin import IPyNbCell

# Kernels inherit this. Tests run one to a core, so further threads only get in the way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# With another backend set, pyplot figures would not reach a notebook's output.
os.environ.pop("MPLBACKEND", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def execute_with_history(self, code, allow_stdin=None):
    """A trailing semicolon silences a cell only if IPython keeps history, which nbval turns off."""
    return self.kc.execute(code, store_history=True, allow_stdin=False, stop_on_error=False)


def without_last_digits(self, text):
    """Round long decimals to 8 significant digits, since machines differ in the last few.

    A sanitising file can only cut digits off, which still tells 0.69999999999 from 0.7.
    """
    if not isinstance(text, str):
        return text
    text = re.sub(r"base64,[A-Za-z0-9+/=]+", "base64", text)  # pixels differ with the fonts
    return re.sub(r"\d+\.\d{8,}(e[-+]?\d+)?", lambda m: repr(float(f"{float(m[0]):.8g}")), text)


RunningKernel.execute_cell_input = execute_with_history
IPyNbCell.sanitize = without_last_digits
