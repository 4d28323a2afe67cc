"""Scores `unusual`, and a rolling z-score, on series that others labelled.

Both are scored by events, with no point adjustment. A detector's alarms that are at most ten rows apart
are one event. Precision is the share of its events that overlap a labelled one, and recall the share of
the labelled events that one of its own overlaps.
"""

import csv
import gzip
import json
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import groupby
from pathlib import Path

from lab import LAPWING
from targets import Report

ROWS_BETWEEN_EVENTS = 10
Z_SETTINGS = [(window, limit) for window in (100, 1000) for limit in (3, 5, 10)]
Events = list[tuple[float, float]]


@dataclass
class Case:
    times: list[float]
    rows: list[list[float]]
    first_scored: int  # the rows before it are a baseline
    labelled: Events
    unusual: Events


def unix(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


def find_unusual(source: list[object], baseline: list[object] | None = None) -> Events:
    """Each is the arguments of an import."""
    def lapwing(*arguments: object) -> bytes:
        return subprocess.run([LAPWING, *map(str, arguments)], capture_output=True, check=True, cwd=folder,
                              env={**os.environ, "TZ": "UTC"}).stdout

    with tempfile.TemporaryDirectory() as folder:
        lapwing("import", *source, "-o", "now.lap")
        if baseline:
            lapwing("import", *baseline, "-o", "before.lap")
        answer = lapwing("why", "now.lap", "--json", *["--baseline", "before.lap"] * bool(baseline))
    return [(f["start"], f["end"]) for f in json.loads(answer)["findings"] if f["kind"] == "unusual"]


def nab_cases(folder: Path) -> list[Case]:
    cases = []
    for name, windows in json.loads((folder / "windows.json").read_text()).items():
        table = list(csv.reader((folder / name).read_text().splitlines()))[1:]
        cases.append(Case([unix(time) for time, _ in table], [[float(value)] for _, value in table], 0,
                          [(unix(start), unix(end)) for start, end in windows],
                          find_unusual([folder / name])))
    return cases


def smd_cases(folder: Path) -> list[Case]:
    """A row is a minute, and the test half follows on from the training half."""
    cases, start = [], 10**9
    for test in sorted((folder / "test").iterdir()):
        train = folder / "train" / test.name
        before, rows = ([[float(cell) for cell in line.split(",")]
                         for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
                        for path in (train, test))
        times = [start + 60.0 * row for row in range(len(before) + len(rows))]
        labels = (folder / "test_label" / test.name.removesuffix(".gz")).read_text().split()
        runs = [[time for time, _ in run] for label, run in
                groupby(zip(times[len(before):], labels), key=lambda pair: pair[1]) if label == "1"]
        found = find_unusual([test, "-i", "1m", "--start", int(times[len(before)])],
                             [train, "-i", "1m", "--start", start])
        cases.append(Case(times, before + rows, len(before), [(run[0], run[-1]) for run in runs], found))
    return cases


def z_scores(case: Case, window: int) -> list[float]:
    """The largest over the series, each against the mean and deviation of its last rows."""
    scores = [0.0] * len(case.rows)
    for series in zip(*case.rows):
        total, squares = sum(series[:window]), sum(value * value for value in series[:window])
        for row in range(window, len(series)):
            mean, new, old = total / window, series[row], series[row - window]
            if (deviation := math.sqrt(max(squares / window - mean * mean, 0))) > 1e-7:
                scores[row] = max(scores[row], abs(new - mean) / deviation)
            total, squares = total + new - old, squares + new * new - old * old
    return scores


def events_over(case: Case, scores: list[float], limit: float) -> Events:
    events: Events = []
    last = -ROWS_BETWEEN_EVENTS - 1
    for row in (row for row in range(case.first_scored, len(scores)) if scores[row] >= limit):
        first = events.pop()[0] if row - last <= ROWS_BETWEEN_EVENTS else case.times[row]
        events.append((first, case.times[row]))
        last = row
    return events


def overlapping(events: Events, others: Events) -> int:
    return sum(any(start <= until and since <= end for since, until in others) for start, end in events)


def print_row(data: str, detector: str, cases: list[Case], found: list[Events]) -> float:
    """Returns F1."""
    right = sum(overlapping(events, case.labelled) for case, events in zip(cases, found))
    recalled = sum(overlapping(case.labelled, events) for case, events in zip(cases, found))
    reported, labelled = sum(map(len, found)), sum(len(case.labelled) for case in cases)
    precision, recall = right / max(reported, 1), recalled / labelled
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    print(f"| {data} | {detector} | {right}/{reported}, {precision:.2f} | {recalled}/{labelled}, "
          f"{recall:.2f} | {f1:.2f} |", flush=True)
    return f1


def measure(data: Path, report: Report) -> None:
    if not (data / "nab").is_dir() or not (data / "smd").is_dir():
        print(f"\n{data} has no folders nab and smd, so `unusual` is not scored on labelled data")
        return
    print("\n| Data | Detector | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for name, cases in (("NAB", nab_cases(data / "nab")), ("SMD", smd_cases(data / "smd"))):
        own = print_row(name, "`unusual`", cases, [case.unusual for case in cases])
        scores = {window: [z_scores(case, window) for case in cases] for window in dict(Z_SETTINGS)}
        best = max(print_row(name, f"z over {limit}, of {window} rows", cases,
                             [events_over(case, each, limit) for case, each in zip(cases, scores[window])])
                   for window, limit in Z_SETTINGS)
        report.add(f"F1 of unusual on {name}, against the best z-score", f"{own:.2f}", f"{best:.2f}",
                   own > best)
