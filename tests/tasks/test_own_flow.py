"""A team's own flow, built of the public tasks: the example in docs/operations.md."""

import doctest
import re
from importlib import import_module

import pandas as pd
from prefect import flow
from prefect.runtime import flow_run

from flows.audit import audit
from tasks.predict import load_model, predict_file
from tests.data_files import ROOT
from tests.projects import fair_loans, task_graph
from tests.samples import loan_settings, write_project


def test_the_documented_flow_audits_and_promotes_as_ours_do(project, tmp_path):
    manual = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    example = {}
    exec(re.search(r"## Your own flow.*?```python\n(.*?)```", manual, re.DOTALL)[1], example)
    config = project.config(mitigation={"methods": ["reweighing"]})
    decision = example["audit_and_promote"](str(config))
    (run,) = project.runs("audit")
    assert decision.decision == "promoted" and project.champion() == run.info.run_id
    graph = task_graph(run.data.tags["prefect.flow_run_id"], "apply_ruling")
    assert [name for name, upstream in graph.items() if not upstream] == ["read_data"]
    assert graph["choose_winner"] == {"validate_data", "split_data", "train_baseline", "mitigate-reweighing"}

    @flow
    def score():
        model = load_model(decision.model_uri)
        return predict_file(model, str(config.with_name("data.csv")), tmp_path / "out.csv", ["person"]), flow_run.id

    file, flow_run_id = score()
    assert pd.read_csv(file).person.equals(fair_loans().person)
    assert task_graph(flow_run_id, "predict_file")["predict_file"] == {"load_model"}


def test_the_audit_takes_a_mapping_and_the_flows_examples_hold(home, tmp_path, monkeypatch):
    settings = loan_settings(mitigation={"methods": []})
    write_project(tmp_path, fair_loans(), settings)
    fair_loans(500, seed=2).to_csv(tmp_path / "batch.csv", index=False)
    monkeypatch.chdir(tmp_path)
    from_mapping = audit(settings)
    assert from_mapping["data"]["source"] == str(tmp_path / "data.csv")
    assert import_module("flows.promote").promote("loans")["run_id"] == from_mapping["run_id"]

    for name in ("audit.audit", "promote.promote", "monitor.monitor", "compare.compare", "promote.rollback"):
        module, _, function = name.partition(".")
        names = vars(import_module(f"flows.{module}"))
        example = doctest.DocTestParser().get_doctest(names[function].fn.__doc__, dict(names), name, None, 0)
        assert tuple(doctest.DocTestRunner().run(example)) == (0, 1)
    runs = import_module("flows.compare").compare("loans")
    assert runs["changes"]["config"] == runs["changes"]["data"] == []
