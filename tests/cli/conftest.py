import subprocess
import sys

import pytest

from ifixai.cli.app import main


@pytest.fixture
def in_process(tmp_path, monkeypatch, capsys):
    """As `ifixai`, without the cost of starting Python."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ifixai", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return run
