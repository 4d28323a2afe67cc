"""Records the test fixture for a new format version, and the answers that it must always give.

    sudo PYTHONPATH=tests python3 tools/record_fixture.py tests/fixtures/format-N.lap

It has sealed blocks, a gap, a node that never answered, bursts, and, because its recorder is
killed, blocks that were never sealed. A released format's fixture is never recorded again.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from lab import LAPWING, Lab, NodeSpec

QUESTIONS = [
    "SELECT node, cpus, memory_bytes, scope, method FROM nodes",
    "SELECT node, start_time, end_time, reason FROM gaps",
    "SELECT node, count(*) AS n, count(DISTINCT metric || labels) AS series, min(time) AS first, "
    "max(time) AS last FROM samples GROUP BY node",
    "SELECT node, round(total(value), 2) AS total FROM samples WHERE metric LIKE 'lapwing_fast%' "
    "GROUP BY node",
    "SELECT node, count(*) AS n, round(total(cpu_percent), 2) AS cpu, sum(rss_bytes) AS rss, "
    "sum(threads) AS threads FROM process_samples GROUP BY node",
    "SELECT process_id, node, pid, user, cmdline, start_time, end_time, cpu_seconds, wait_seconds, "
    "max_rss_bytes FROM processes WHERE command IN ('my-job', 'backup') ORDER BY node, pid",
]


def record(path: Path) -> None:
    with Lab() as lab:
        nodes = lab.add_many(3, NodeSpec(memory_mib=512))
        lab.add(start=False)
        for node in nodes:
            node.spawn("load my-job 200 -d 20 -m 40", "alice")
        nodes[2].spawn("load backup 200 -t 4 -b 120 -e 3000")
        recorder = subprocess.Popen(lab.lapwing("record", "-w", "alice@n[1-4]", "-o", path))
        time.sleep(20)
        nodes[1].stop()
        time.sleep(3)
        nodes[1].start()
        time.sleep(105)
        recorder.kill()
        recorder.wait()


def main() -> None:
    path = Path(sys.argv[1])
    record(path)
    answers = {sql: json.loads(subprocess.check_output([LAPWING, "query", path, "--format", "json", sql]))
               for sql in QUESTIONS}
    path.with_suffix(".json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
