"""Frames cross to a model's process unchanged. tests/flows/test_own_environment.py sends them to an older pandas."""

import pickle

import pandas as pd
import pytest

from fairness.model.running import wire
from tests.fairness.model.running.frames import assert_same, every_kind

CHANGES = {
    "whole": lambda frame: frame,
    "one row": lambda frame: frame[1:2],
    "many rows": lambda frame: pd.concat([frame] * 50),
    "no row": lambda frame: frame[:0],
    "backwards": lambda frame: frame.reset_index(drop=True)[::-1],
    "named rows": lambda frame: frame.set_axis(["a", "b", "a"]),
    "a name twice": lambda frame: frame[["text", "float", "text"]],
    "arrow": lambda frame: frame[["whole", "float", "flag"]].convert_dtypes(dtype_backend="pyarrow"),
}


def crossed(frame):
    return wire.unpack_frame(pickle.loads(wire.dumps(wire.pack_frame(frame))))


@pytest.mark.parametrize("change", CHANGES)
def test_values_and_types_are_kept(change):
    frame = CHANGES[change](every_kind())
    assert_same(crossed(frame), frame)


def test_the_model_may_write_to_its_frame():
    frame = crossed(pd.DataFrame({"a": [1.0, 2.0]}))
    frame.loc[0, "a"] = 5
    assert frame.a.tolist() == [5, 2]
