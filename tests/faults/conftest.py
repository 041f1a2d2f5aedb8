import sys

import pytest

from jfsl.cli.main import run as run_command
from tests.faults import machine

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []  # They need signals, forks and limits.


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit status or its message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jfsl", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            run_command()
        return end.value.code

    return run


@pytest.fixture
def server():
    with machine.Server() as served:
        yield served
