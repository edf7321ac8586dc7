import subprocess
import sys

SCRIPT = """
import ctypes
from plantloop.cli.terminal import working_quietly

print("before")
with working_quietly():
    ctypes.CDLL(None).printf(b"an FMU's chatter")
    print("a user's remark")
print("after")
"""


def test_what_is_printed_during_work_stays_out_of_the_results():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("before\nafter\n", "a user's remark\n")
