"""How Prefect connects Evenhand's tasks."""

import gc
import weakref
from dataclasses import dataclass

import pandas as pd
from prefect import flow
from prefect.utilities.engine import get_state_for_result

from tasks.stage import stage


@dataclass
class Table:
    frame: pd.DataFrame
    names: list


@stage("Reading")
def read():
    return Table(pd.DataFrame({"a": [1]}), [pd.Index(["a"])])


def test_a_list_that_prefect_knows_by_its_address_outlives_its_result_but_the_rows_do_not(prefect_api):
    @flow
    def run():
        table = read()
        frame, in_list = weakref.ref(table.frame), weakref.ref(table.names[0])
        assert get_state_for_result(table.names)
        # Prefect's background workers hold the result itself for as long as they like, so it is emptied instead.
        del table.frame, table.names
        gc.collect()
        return frame() is None, in_list() is not None

    assert run() == (True, True)
