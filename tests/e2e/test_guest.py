"""The user's command, and the user's secrets."""

import os
import signal
from pathlib import Path

import pytest

from helpers import (RECORDING, Terminal, await_samples, children_of, lapwing, query, record, record_lab,
                     run, value)
from lab import LAPWING


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_the_commands_status_is_lapwings_and_is_recorded(script, status):
    pid = record("--", "sh", "-c", "echo $$; " + script, status=status).stdout
    assert value(f"SELECT exit_code FROM processes WHERE pid = {pid}") == status


def test_a_command_that_cannot_run():
    assert "cannot run no-such-program" in record("--", "no-such-program", status=127).stderr


def test_input_environment_affinity_limits_and_files_pass_through():
    probe = ["sh", "-c", "cat; env | grep -v ^_= | sort; ulimit -n; ls /proc/$$/fd; "
             "exec grep -E '^(Cpus_allowed_list|SigIgn|SigBlk|Umask)' /proc/self/status"]
    setting = ["taskset", "-c", min(os.sched_getaffinity(0)), "prlimit", "--nofile=100:", "nohup"]
    alone = run(*setting, *probe, input="typed\n")
    recorded = run(*setting, LAPWING, "record", "-o", RECORDING, "--", *probe, input="typed\n")
    assert recorded.stdout == alone.stdout and "typed" in alone.stdout


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_a_signal_to_lapwing_reaches_the_command(start, name):
    wrapper = start(LAPWING, "record", "-o", RECORDING, "--", "sh", "-c",
                    f"trap 'exit 5' {name}; echo ready; while :; do sleep 0.1; done")
    assert wrapper.stdout.readline() == "ready\n"
    wrapper.send_signal(getattr(signal, "SIG" + name))
    assert wrapper.wait() == 5
    assert "still growing" not in lapwing("check", RECORDING).stdout


def test_ctrl_c_reaches_the_command_once():
    terminal = Terminal([LAPWING, "record", "-o", RECORDING, "--", "/usr/bin/python3", "-c", """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("waiting", flush=True)
signal.sigwait([signal.SIGINT])
print("again" if signal.sigtimedwait([signal.SIGINT], 1) else "once")"""])
    terminal.expect("waiting")
    terminal.type("\x03")
    assert terminal.finish() == 0
    assert "once" in terminal.screen and "lapwing: recorded 1 node" in terminal.screen


@pytest.mark.parametrize("victim", ["recorder", "lapwing"])
def test_the_command_outlives_a_killed_lapwing(start, victim):
    wrapper = start(LAPWING, "record", "-o", RECORDING, "--", "sh", "-c",
                    "until [ -e go ]; do sleep 0.1; done; echo finished; exit 3")
    await_samples()
    os.kill(children_of(wrapper.pid)[1] if victim == "recorder" else wrapper.pid, signal.SIGKILL)
    Path("go").touch()
    assert wrapper.communicate()[0] == "finished\n"
    assert wrapper.returncode == (3 if victim == "recorder" else -signal.SIGKILL)
    lapwing("check", RECORDING)


def test_the_command_runs_when_nothing_can_be_recorded():
    done = lapwing("record", "-o", "no/such/folder.lap", "--", "echo", "ran")
    assert done.stdout == "ran\n" and "cannot create no/such/folder.lap" in done.stderr
    done = record("-w", "n1", "--", "/bin/echo", "ran", env={"PATH": "/nowhere"})
    assert done.stdout == "ran\n" and "cannot run ssh" in done.stderr


def test_the_duration_ends_the_recording_but_not_the_command():
    assert record("-d", "0.5", "--", "sh", "-c", "sleep 2; echo done").stdout == "done\n"
    assert value("SELECT max(time) - min(time) FROM samples") < 1.9


def test_secrets_never_reach_the_recording():
    record("--", "sh", "-c", "sleep 1.2; :", "sh", "--password=hunter2", "--token", "t0ps3cret", "plain")
    assert value("SELECT count(*) FROM processes WHERE cmdline = "
                 "'sh -c sleep 1.2; : sh --password=*** --token *** plain'") == 1
    assert query("SELECT cmdline FROM processes WHERE cmdline LIKE '%hunter2%'") == []
    assert b"hunter2" not in Path(RECORDING).read_bytes()


def test_without_privilege_other_users_arguments_and_io_are_left_out(lab):
    node = lab.add()
    node.spawn("exec load bobs 30 -d 0", "bob")
    node.spawn("exec load alices 30 -d 0", "alice")
    seen = "SELECT cmdline, read_bytes IS NOT NULL AS io FROM processes WHERE command IN " \
           "('bobs', 'alices') ORDER BY command"
    record_lab(lab, "-w", "alice@n1", "-d", "1")
    assert query(seen) == [{"cmdline": "load alices 30 -d 0", "io": 1}, {"cmdline": "load", "io": 0}]
    record_lab(lab, "-w", "root@n1", "-d", "1", "--force")
    assert query(seen)[1] == {"cmdline": "load bobs 30 -d 0", "io": 1}
