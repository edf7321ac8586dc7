import signal
import sys

import pytest

from plantloop.cli import main


@pytest.fixture
def calibrate(monkeypatch, capsys):
    """Run the command here, since a process of its own would import all the libraries again."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["plantloop", "calibrate", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
