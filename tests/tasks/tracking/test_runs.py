"""The lock that keeps runs of one model apart, between homes that share a store."""

import threading
from types import SimpleNamespace

import pytest

from tasks.system.faults import ServiceError
from tasks.tracking import runs
from tasks.tracking.client import connect, experiment_id
from tests.servers import wait_for


def start_contender(client, experiment, entered):
    """Start a thread that asks for the lock, and sets `entered` once it has it."""

    def contend():
        with runs.model_lock(client, experiment, "shared", "audit"):
            entered.set()

    thread = threading.Thread(target=contend, daemon=True)
    thread.start()
    return thread


@pytest.mark.slow
def test_homes_that_share_a_store_take_turns_and_outlast_a_dead_holder(empty_store, tmp_path, monkeypatch):
    client = connect()
    experiment, entered = experiment_id(client, "shared"), threading.Event()

    monkeypatch.setattr(runs, "HEARTBEAT_SECONDS", 3600)
    waiting = []
    monkeypatch.setattr("tasks.system.progress.listeners", [waiting.append])
    with runs.model_lock(client, experiment, "shared", "audit") as confirm:
        monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
        other = start_contender(client, experiment, entered)
        wait_for(lambda: waiting, "the other to wait")
        confirm()
        assert not entered.is_set()
        monkeypatch.setattr(runs, "SILENCE_SECONDS", 0)
        assert entered.wait(60)
        with pytest.raises(ServiceError, match="another took its place"):
            confirm()
        other.join(60)
    assert client.get_experiment(experiment).tags == {}


@pytest.mark.slow
def test_a_late_heartbeat_does_not_bring_back_a_lock_that_was_taken(empty_store, tmp_path, monkeypatch):
    client = connect()
    experiment = experiment_id(client, "shared")
    held_up, go_on, landed = (threading.Event() for _ in range(3))

    class SlowNetwork:
        def __getattr__(self, name):
            return getattr(client, name)

        def set_experiment_tag(self, *arguments):
            is_heartbeat = threading.current_thread() is not threading.main_thread()
            if is_heartbeat:
                held_up.set()
                go_on.wait(60)
            client.set_experiment_tag(*arguments)
            if is_heartbeat:
                landed.set()

    monkeypatch.setattr(runs, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(runs, "SILENCE_SECONDS", 0)
    with runs.model_lock(SlowNetwork(), experiment, "shared", "audit") as confirm_first:
        assert held_up.wait(60)
        monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
        with runs.model_lock(client, experiment, "shared", "audit") as confirm_second:
            go_on.set()
            assert landed.wait(60)
            confirm_second()
            with pytest.raises(ServiceError, match="another took its place"):
                confirm_first()


def test_a_holder_with_a_heartbeat_keeps_the_lock(empty_store, tmp_path, monkeypatch):
    client = connect()
    experiment, entered = experiment_id(client, "shared"), threading.Event()
    clock = SimpleNamespace(now=0.0)

    def sleep(_seconds):
        """Each of the contender's waits lasts until the next heartbeat, and over half of its patience."""
        tags = client.get_experiment(experiment).tags
        wait_for(lambda: not tags or client.get_experiment(experiment).tags != tags, "a heartbeat")
        clock.now += 0.6 * runs.SILENCE_SECONDS

    monkeypatch.setattr(runs, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(runs, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    with runs.model_lock(client, experiment, "shared", "audit") as confirm:
        monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
        other = start_contender(client, experiment, entered)
        wait_for(lambda: entered.is_set() or clock.now > 3 * runs.SILENCE_SECONDS, "the other's patience to pass")
        assert not entered.is_set()
        confirm()
    other.join(60)
    assert entered.is_set()
