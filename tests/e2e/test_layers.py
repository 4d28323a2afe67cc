"""The check that keeps folders depending one way."""

from pathlib import Path

from helpers import run
from lab import REPOSITORY


def test_an_include_against_the_layers_is_reported():
    Path("src/query").mkdir(parents=True)
    Path("src/query/a.c").write_text('#include "base/buf.h"\n#include "collect/users.h"\n')
    done = run("/usr/bin/python3", REPOSITORY / "tools/check_layers.py", "src", status=1)
    assert done.stderr == "src/query/a.c:2: query may not include collect/users.h\n"
