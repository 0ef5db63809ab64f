"""A seeded sample of `python -m benchmarks.faults`."""

import random
from functools import cache

import pytest

from afdb.store.manifest import Manifest
from testbed.faults import trials
from testbed.faults.cases import cases
from testbed.faults.victim import Aim


@cache
def rehearse(study, name):
    return trials.rehearse(cases(study)[name])


@pytest.mark.parametrize(
    ("name", "alone"),
    [("ingest", False), ("compact", False), ("forget", False), ("migration by correct", True)],
)
def test_a_killed_writer_leaves_a_whole_state(study, name, alone):
    rehearsal = rehearse(study, name)
    aim = Aim(random.Random(name).randint(1, rehearsal.writes // 2), 0)
    trial = trials.kill(rehearsal, aim, alone=alone)
    assert (trial.moment, trial.faults) == ("while writing", [])
    assert alone or (trial.reads and trial.other_commits)


def test_forget_killed_in_its_sweep_is_finished_by_the_second_writer(study):
    rehearsal = rehearse(study, "forget")
    trial = trials.kill(rehearsal, Aim(rehearsal.writes - 12, 0))
    assert (trial.moment, trial.committed, trial.faults) == ("while writing", True, [])


def test_a_lost_commit_would_be_noticed(study, monkeypatch):
    rehearsal = rehearse(study, "compact")
    monkeypatch.setattr(Manifest, "write", lambda manifest, path: None)  # Only the second writer's.
    [fault] = trials.kill(rehearsal, Aim(1, 0)).faults
    assert "the second writer committed" in fault
