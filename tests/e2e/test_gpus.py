"""NVIDIA GPUs, through stand-ins for NVML and for nvidia-smi."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from helpers import (LOAD, RECORDING, await_rows, await_samples, blind_spots, is_running, lapwing,
                     programs_on_path, query, record, run, sample_times, value)
from lab import BUILD, LAPWING, REPOSITORY, wait_until

# Prints what nvidia-smi's manual says that it does.
NVIDIA_SMI = """#!/bin/sh
echo $$ "$@" >> STARTS
[ "$1" = pmon ] && printf '%s\\n' \\
    '# gpu         pid   type     sm    mem    enc    dec    jpg    ofa     fb   ccpm    command' \\
    '# Idx           #    C/G      %      %      %      %      %      %     MB     MB    name'
while sleep 0.2; do
    [ -e FOLDER/fallen ] && { echo 'Unable to determine the device handle for GPU0: Unknown Error'; exit 15; }
    if [ "$1" = pmon ]; then
        echo '    0      PID     C     80     31      -      -      -      -   2048      0    trainer'
        echo '    1      PID     C      -      -      -      -      -      -    512      0    trainer'
        echo '    2        -     -      -      -      -      -      -      -      -      -    -'
    else
        echo '0, GPU-aa, 97, 2050, 81559, 612.35, 700.00, 71, 0x0000000000000004, NVIDIA H100 80GB HBM3'
        echo '1, GPU-bb, [N/A], 515, 81559, [Not Supported], [N/A], 33, 0x0000000000000001, NVIDIA H100'
    fi
done
"""
WITH_DRIVER = ("unshare", "--mount", "sh", "-ec", "mount -t tmpfs tmpfs /proc/driver; cd /proc/driver; "
               'mkdir nvidia; echo NVRM > nvidia/version; cd -; exec "$@"', "sh")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to show a driver in /proc")


def check_devices():
    figures = {(row["name"], row["gpu"]): row["value"] for row in query(
        "SELECT substr(metric, 13) || coalesce(json_extract(labels, '$.reason'), '') AS name, "
        "json_extract(labels, '$.gpu') AS gpu, value FROM samples WHERE metric LIKE 'lapwing_gpu%'")}
    assert [figures[name, "0"] for name in ("use_ratio", "memory_used_bytes", "power_watts", "throttledpower",
                                            "throttledthermal")] == [0.97, 2050 << 20, 612.35, 1, 0]
    assert ("use_ratio", "1") not in figures and figures["throttledpower", "1"] == 0
    assert value("SELECT max(time) FROM samples WHERE metric LIKE 'lapwing_gpu%'") < sample_times()[-1]


@needs_root
def test_gpus_through_one_helper_that_loads_nvml(tmp_path, start):
    run("cc", "-shared", "-fPIC", f"-I{REPOSITORY}/src", REPOSITORY / "tests/fixtures/nvml_stand_in.c",
        "-o", "libnvidia-ml.so.1")
    trainer, sharer = (start(LOAD, name, 60, "-d", 0) for name in ("trainer", "sharer"))
    env = {**programs_on_path(tmp_path, nvidia_smi=NVIDIA_SMI), "LD_LIBRARY_PATH": str(tmp_path),
           "TRAINER": str(trainer.pid), "SHARER": str(sharer.pid), "FALLEN": f"{tmp_path}/fallen"}
    recorder = start(*WITH_DRIVER, LAPWING, "record", "-o", RECORDING, env=env)
    await_rows("SELECT 1 FROM process_samples WHERE gpu_percent > 0 LIMIT 1 OFFSET 2", "use of the GPUs")
    (tmp_path / "fallen").touch()
    wait_until(lambda: any("GPUs are missing" in spot and "no GPU answers" in spot for spot in blind_spots()),
               "the loss to be reported")
    await_samples(4, after=time.time())
    recorder.terminate()
    recorder.wait()
    check_devices()
    assert query("SELECT command, max(gpu_percent) AS use, max(gpu_bytes) >> 20 AS mib FROM process_samples "
                 "WHERE gpu_bytes > 0 GROUP BY pid ORDER BY 1") == [
        {"command": "sharer", "use": None, "mib": 512}, {"command": "trainer", "use": 80, "mib": 2048}]
    assert value("SELECT count(*) FROM processes WHERE command = 'lapwing-nvml'") == 1
    assert not (tmp_path / "starts").exists()


@needs_root
def test_where_nvml_cannot_be_loaded_nvidia_smi_takes_over(tmp_path, start):
    (tmp_path / "libnvidia-ml.so.1").write_text("no library")
    env = {**programs_on_path(tmp_path, nvidia_smi=NVIDIA_SMI), "LD_LIBRARY_PATH": str(tmp_path)}
    start(*WITH_DRIVER, LAPWING, "record", "-o", RECORDING, env=env)
    await_rows("SELECT 1 FROM samples WHERE metric = 'lapwing_gpu_use_ratio'", "figures of the GPUs")
    assert [spot for spot in blind_spots() if "GPU" in spot] == []


def test_the_helper_asks_for_no_c_library_newer_than_that_of_rhel_7():
    minors = [int(minor) for helper in BUILD.glob("lapwing-nvml*")
              for minor in re.findall(rb"GLIBC_2\.(\d+)", helper.read_bytes())]
    assert minors and max(minors) <= 17


def test_gpus_through_nvidia_smi(tmp_path, start):
    trainer = start(LOAD, "trainer", 60, "-d", 0)
    env = programs_on_path(tmp_path, nvidia_smi=NVIDIA_SMI.replace("PID", str(trainer.pid)))
    recorder = start(LAPWING, "record", "-o", RECORDING, env=env)
    await_rows("SELECT 1 FROM process_samples WHERE gpu_percent > 0 LIMIT 1 OFFSET 2", "use of the GPUs")
    (tmp_path / "fallen").touch()
    wait_until(lambda: any("GPUs are missing" in spot and "Unknown Error" in spot for spot in blind_spots()),
               "the loss to be reported")
    await_samples(4, after=time.time())
    recorder.terminate()
    recorder.wait()
    check_devices()
    [row] = query("SELECT * FROM processes WHERE max_gpu_bytes IS NOT NULL")
    assert (row["pid"], row["max_gpu_bytes"]) == (trainer.pid, 2560 << 20) and row["gpu_seconds"] > 2
    assert len((tmp_path / "starts").read_text().splitlines()) == 2


def test_nvidia_smi_ends_with_a_killed_agent(tmp_path, start):
    env = programs_on_path(tmp_path, nvidia_smi="#!/bin/sh\necho $$ $PPID > STARTS; exec sleep 100\n")
    start(LAPWING, "record", "-o", RECORDING, env=env)
    await_samples(2)
    helper, agent = (tmp_path / "starts").read_text().split()
    subprocess.run(["kill", "-KILL", agent], check=True)
    wait_until(lambda: not is_running(helper), "nvidia-smi to end", 5)


def test_nvidia_smi_on_a_node_without_gpus_is_no_blind_spot(tmp_path):
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("needs a machine without NVIDIA's driver")
    env = programs_on_path(tmp_path, nvidia_smi="#!/bin/sh\necho >> STARTS; echo No devices; exit 6\n")
    record("-d", "2", env=env)
    assert [spot for spot in blind_spots() if "GPU" in spot] == []
    assert (tmp_path / "starts").read_text() == "\n"
    assert re.search("without .*NVIDIA GPUs", lapwing("doctor", env=env).stdout)
