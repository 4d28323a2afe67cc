"""Recorded drills, scored as the live ones are."""

import dataclasses

import pytest

from drills.score import judge
from helpers import lapwing, why
from lab import REPOSITORY

RECORDED = sorted((REPOSITORY / "tests/fixtures/drills").glob("*.json"))


def recorded(drill):
    return next(path for path in RECORDED if path.name.startswith(drill))


@pytest.mark.parametrize("truth", RECORDED, ids=lambda path: path.stem)
def test_a_recorded_drill_gets_the_right_answer(truth):
    verdict = judge(truth)
    assert verdict.fault() == ""
    assert len(verdict.warnings) <= bool(verdict.truth.kind)
    assert verdict.episodes_caught() == (len(verdict.truth.episodes),) * 2
    for finding in verdict.findings:
        assert finding["evidence"] and finding["advice"] and finding["start"] <= finding["end"]
    text = lapwing("why", truth.with_suffix(".lap")).stdout
    assert len(text.splitlines()) < 24
    if not verdict.truth.kind:
        assert text.startswith(("Nothing is wrong", "No warnings"))


def test_the_score_tells_a_miss_a_wrong_name_and_a_false_alarm():
    verdict = judge(recorded("memory_leak"))

    def fault_if(**changes):
        return dataclasses.replace(verdict, truth=dataclasses.replace(verdict.truth, **changes)).fault()

    assert fault_if(node="n9").startswith("missed")
    assert fault_if(culprits=["another"]).startswith("named " + verdict.truth.culprits[0])
    assert fault_if(kind="").startswith("false alarm")


def test_thresholds_can_be_listed_and_set():
    leak = recorded("memory_leak").with_suffix(".lap")
    assert "leak-seconds           60" in lapwing("why", "--set", "leak-seconds=60", "--thresholds").stdout
    assert "leak (memory)" in lapwing("why", leak, "--fail-on", "warning", status=3).stdout
    assert "leak" not in lapwing("why", leak, "--fail-on", "warning", "--set", "leak-seconds=60").stdout
    lapwing("why", leak, "--fail-on", "critical")
    for arguments, cause in {"--set leak=1": "no threshold 'leak'", "--set leak-mib": "NAME=VALUE",
                             "--set leak-mib=x": "takes a number", "--fail-on bad": "warning or"}.items():
        assert cause in lapwing("why", leak, *arguments.split(), status=2).stderr
    assert "cannot open gone.lap" in lapwing("why", leak, "--baseline", "gone.lap", status=1).stderr


def test_every_threshold_is_in_the_manual_with_its_default():
    manual = (REPOSITORY / "docs/why.md").read_text()
    for name, default, *_ in map(str.split, lapwing("why", "--thresholds").stdout.splitlines()):
        assert f"`{name}` ({default})" in manual


@pytest.mark.parametrize("name, episodes", [("burst-at-the-start", 6), ("bursts-past-the-budget", 18)])
def test_bursts_that_are_hard_to_follow_are_one_finding(name, episodes):
    first = why(recording=REPOSITORY / f"tests/fixtures/{name}.lap")["findings"][0]
    assert first["culprit"]["command"] == "backup" and len(first["episodes"]) >= episodes
