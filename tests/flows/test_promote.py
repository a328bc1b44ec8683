"""Promotion and rollback, through the commands, on a real registry."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from tests.projects import ROUGH, SECRET, fair_loans, files_with, parity, prefect_artifacts, task_graph
from tests.samples import loans

pytestmark = pytest.mark.usefixtures("without_plots")


def said(outcome):
    return " ".join((outcome.out + outcome.err).split())


def test_a_pass_is_promoted_once_and_announced(project, evenhand, webhook, home, tmp_path):
    first = evenhand("audit", project.config(card={"purpose": "Small loans"}), "--promote", "--out", tmp_path / "out")
    assert first.code == 0 and "PROMOTED" in first.out
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert project.champion() == result["run_id"]
    tags = project.versions()[1].tags
    assert (tags["evenhand.decision"], tags["evenhand.audit_run_id"]) == ("promoted", result["run_id"])
    assert "no champion" in tags["evenhand.reasons"] and "evenhand.pending" not in tags
    answers = mlflow.pyfunc.load_model(f"models:/{project.name}@champion").predict(fair_loans(50))
    assert set(answers) == {"yes", "no"}

    again = evenhand("promote", project.name)
    assert again.code == 0 and "UNCHANGED" in again.out
    assert {number: version.tags for number, version in project.versions().items()} == {1: tags}

    (post,) = webhook.posts
    (event,) = project.events("evenhand.model.promoted")
    assert (post["event"], post["id"], post["version"]) == (event["event"], event["id"], "1")
    assert event["payload"]["model_uri"] == f"models:/{project.name}/1"
    assert project.events("evenhand.audit.passed")[0]["resource"]["evenhand.origin"] == "manual"
    for flow_run in (
        project.runs("audit")[0].data.tags["prefect.flow_run_id"],
        event["related"][0]["prefect.resource.id"],
    ):
        shown = prefect_artifacts(flow_run.removeprefix("prefect.flow-run."))
        assert "| demographic_parity | sex |" in shown and f"/runs/{result['run_id']})" in shown
    assert not files_with(SECRET, home)

    assert evenhand("promote", project.name, "--by", "risk_committee", "--note", "See <b>minute</b> 4").code == 0
    version = project.versions()[1]
    history = [json.loads(tag) for key, tag in sorted(version.tags.items()) if ".history." in key]
    assert [(each["automatic"], each["by"]) for each in history] == [(True, None), (False, "risk_committee")]
    assert r"signed by risk\_committee" in version.description
    assert "promoted automatically" in version.description and r"See \<b\>minute" in version.description
    assert "## Purpose\n\nSmall loans" in version.description and "## Owner\n\n*not stated*" in version.description
    assert evenhand("promote", project.name, "--note", "x" * 1001).code == 2
    graph = task_graph(event["related"][0]["prefect.resource.id"].rpartition(".")[2], "publish_decision")
    assert graph["apply_ruling"] == {"find_audit", "judge_challenger"} and "apply_ruling" in graph["publish_decision"]


def test_only_a_finished_audit_that_passed_is_promoted(project, evenhand, webhook):
    failed, unsure = project.audit(loans(3000)), project.audit(require=parity(0.03))
    assert (failed["verdict"], unsure["verdict"]) == ("fail", "inconclusive")
    assert evenhand("promote", project.name).code == 4
    for _ in range(2):
        assert evenhand("promote", project.name, "--run", failed["run_id"], "--force", "--uncompared").code == 3
    assert [post["cause"] for post in webhook.posts] == ["inconclusive", "fail"]
    assert project.versions()[2].tags["evenhand.reasons"].startswith("FAIL")

    project.client.set_terminated(unsure["run_id"], "KILLED")
    for arguments, cause in [
        (["promote", project.name, "--run", unsure["run_id"]], "has not finished"),
        (["promote", project.name, "--run", failed["candidates"][0]["run_id"]], "is not an audit"),
        (["promote", project.name, "--run", "0" * 32], "does not exist"),
        (["promote", "x' or name != 'y"], "There is no audit of"),
        (["rollback", project.name], "has no champion"),
    ]:
        outcome = evenhand(*arguments)
        assert outcome.code == 2 and cause in outcome.err
    assert project.champion() is None


def test_a_less_accurate_challenger_needs_a_champion_that_no_longer_passes(project, champion, evenhand):
    rough = project.audit(data=ROUGH)
    Path(rough["data"]["source"]).unlink()  # the audit has made the comparison
    refusal = evenhand("promote", project.name, "--force")
    assert refusal.code == 5 and project.champion() == champion["run_id"]
    assert "'skill', which the config now drops" in said(refusal)
    assert "measurably more accurate" in project.versions()[2].tags["evenhand.reasons"]
    assert rough["champion"]["champion_score"] == champion["candidates"][0]["accuracy"]
    assert rough["champion"]["challenger_score"] == rough["candidates"][0]["accuracy"]

    frame = fair_loans()
    frame["skill"] -= 0.7 * (frame["sex"] == "female")
    fairer = project.audit(frame, data=ROUGH)
    assert fairer["champion"]["champion_is_better"] and fairer["champion"]["champion_verdict"] == "fail"
    promoted = said(evenhand("promote", project.name))
    assert "no longer passes" in promoted and "check which data is newer" in promoted
    assert project.champion() == fairer["run_id"]


def test_a_new_champion_is_compared_on_the_audited_rows_or_not_at_all(project, evenhand, tmp_path):
    from flows.promote import promote

    good, rough = project.audit(), project.audit(data=ROUGH)
    dropped = evenhand("promote", project.name, "--run", good["run_id"][:8])
    assert dropped.code == 4 and "reads 'skill', which the config now drops" in said(dropped)
    assert promote(project.name, good["run_id"], str(project.config()))["decision"] == "promoted"
    source = Path(rough["data"]["source"])
    copy = source.rename(tmp_path / "copy.csv")
    gone = evenhand("promote", project.name)
    assert gone.code == 4 and "can no longer be read" in said(gone)
    fair_loans(seed=5).to_csv(source, index=False)
    other = evenhand("promote", project.name)
    assert other.code == 4 and "is not the data that was audited" in said(other)
    assert evenhand("promote", project.name, "--data", copy).code == 5
    assert project.champion() == good["run_id"]

    narrower = project.audit(fair_loans().drop(columns="years"))
    blind = evenhand("promote", project.name)
    assert blind.code == 4 and "lack the column 'years'" in said(blind)
    assert evenhand("promote", project.name, "--uncompared").code == 0
    assert project.champion() == narrower["run_id"]


def test_order_rollback_and_tightened_limits(project, evenhand, webhook):
    late, first, second = project.audit(), project.promoted(seed=1), project.promoted(seed=2)
    refusal = evenhand("promote", project.name, "--run", late["run_id"])
    assert refusal.code == 2 and "--force" in refusal.out and project.champion() == second["run_id"]
    assert evenhand("promote", project.name, "--run", late["run_id"], "--force").code == 0
    assert project.champion() == late["run_id"]

    for restored in (second, first):
        assert evenhand("rollback", project.name, "--by", "on call").code == 0
        assert project.champion() == restored["run_id"]
    assert "no earlier champion" in evenhand("rollback", project.name).err
    last = webhook.posts[-1]
    assert (last["event"], last["version"], last["previous_version"]) == ("evenhand.model.rolled-back", "1", "2")
    history = [json.loads(tag) for key, tag in sorted(project.versions()[3].tags.items()) if ".history." in key]
    assert [entry["decision"] for entry in history] == ["refused", "promoted", "rolled_back"]
    assert history[-1]["by"] == last["by"] == "on call"

    same_again = evenhand("audit", project.config(require=parity(0.16), data={"split_seed": 1}), "--promote")
    assert same_again.code == 2 and "rolled back as version" in said(same_again)
    assert "This is audit 4 of" in said(same_again) and "planned_audits" in said(same_again)

    project.audit(require=parity(0.03))
    stale = evenhand("promote", project.name, "--run", second["run_id"], "--force")
    assert stale.code == 4 and "max_gap 0.03" in said(stale)
    assert project.champion() == first["run_id"]


def test_promotions_at_the_same_time_leave_the_newest_as_champion(project):
    from flows.promote import promote

    runs = [project.audit()["run_id"] for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        decisions = list(pool.map(lambda run: promote(project.name, run), runs * 2))
    assert project.champion() == runs[1] and len(project.versions()) == 2
    assert [each["decision"] for each in decisions if each["run_id"] == runs[1]].count("promoted") == 1


def test_a_webhook_is_retried_and_its_failure_undoes_nothing(project, evenhand, webhook, monkeypatch):
    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0.1")
    webhook.failures = [503]
    project.promoted()
    assert len(webhook.posts) == 1
    webhook.failures = [404]
    outcome = evenhand("audit", project.config(), "--promote")
    assert outcome.code == 0 and "HTTP 404" in outcome.err and SECRET not in outcome.err
    assert project.champion() == project.versions()[2].run_id
    assert project.events("evenhand.webhook.failed")[0]["payload"]["event"] == "evenhand.model.promoted"


def test_an_unattended_loop_neither_goes_back_nor_repeats_itself(project, evenhand, webhook):
    from flows.audit import audit

    also = {"webhook_env": "ROLLOUT", "webhook_also": ["audit.failed", "audit.broke"]}
    old, grown = project.config(operations=also), pd.concat([fair_loans(), fair_loans(500, seed=8, start=9000)])
    champion = project.promoted(grown)
    scheduled = evenhand("audit", old, "--promote")
    assert scheduled.code == 2 and "older data" in said(scheduled) and project.champion() == champion["run_id"]

    old.write_text(old.read_text() + "card: {owner: Credit risk}\n")
    again = audit(str(old), retrain=False)
    assert again["run_id"] == project.runs("audit")[-1].info.run_id and len(project.runs("audit")) == 2
    assert "nothing was trained" in again["notes"][0] and project.events("evenhand.audit.unchanged")
    assert evenhand("promote", project.name, "--force").code == 0

    webhook.posts.clear()
    loans(3000).to_csv(old.with_name("data.csv"), index=False)
    assert audit(str(old), retrain=False)["verdict"] == "fail"
    old.with_name("data.csv").write_text("person\n")
    assert evenhand("audit", old).code == 2
    assert [post["event"] for post in webhook.posts] == ["evenhand.audit.failed", "evenhand.audit.broke"]


def test_only_a_person_promotes_a_model_that_needs_another_column(project, evenhand):
    from flows.promote import promote, rollback

    champion = project.promoted(data={"drop": ["years"]})
    automatic = evenhand("audit", project.config(data={"drop": ["job"]}), "--promote")
    assert automatic.code == 2 and "may not send: 'years'" in " ".join(automatic.out.split())
    assert "may not send: 'years'" in " ".join(automatic.err.split())  # the audit's own warning
    assert promote(project.name, force=True, automatic=True)["cause"] == "new_columns"
    assert project.champion() == champion["run_id"]
    forced = promote(project.name, force=True)
    assert forced["decision"] == "promoted" and "'years'" in forced["reasons"][0]
    restored = rollback(project.name)
    assert restored["codes"] == ["restored", "new_columns"] and "'job'" in restored["reasons"][1]


def test_a_champion_that_cannot_be_loaded_still_has_clients(project):
    from flows.promote import promote

    project.promoted(fair_loans().assign(skill=fair_loans(seed=3).skill))  # it has to go by the interview
    biased = loans(6000).assign(interview=lambda rows: rows.skill + fair_loans(6000, seed=4).skill)
    with_groups = {"methods": ["threshold_optimizer"], "sensitive_use": "prediction", "max_drawn_share": 1}
    challenger = project.audit(biased, mitigation=with_groups | {"max_volume_change": 1})
    assert challenger["champion"]["new_columns"] == ["sex"]
    folder = Path(project.client.get_model_version_download_uri(project.name, "1").removeprefix("file://"))
    assert promote(project.name)["cause"] == "new_columns"
    for damage in ((folder / "artifacts/model/estimators.skops").unlink, lambda: shutil.rmtree(folder)):
        damage()
        refusal = promote(project.name, uncompared=True)
        assert refusal["cause"] == "new_columns" and "send: 'sex'." in refusal["reasons"][0]
