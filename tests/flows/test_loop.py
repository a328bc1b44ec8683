"""The whole loop in production, on real servers: requests, their log, a breach, an audit, a promotion, the status."""

import json

import pandas as pd
import pytest

from tests.projects import biased_loans, fair_loans
from tests.servers import BIN, HTTP, free_port, running, wait_for

pytestmark = pytest.mark.usefixtures("without_plots")
FEATURES = ["skill", "club", "years", "job", "interview"]


def test_served_decisions_lead_to_a_breach_a_new_champion_and_a_status_that_shows_it(project, evenhand, tmp_path):
    project.settings["mitigation"] = {"methods": ["frontier"], "max_volume_change": 1}
    config, log, port = project.config(), tmp_path / "log", free_port()
    url, drifted = f"http://127.0.0.1:{port}", biased_loans(6000, slip=0.8)
    drifted["club"] += 0.5 * (drifted.sex == "male")  # a repair can infer the groups; much more would be sex itself
    served = drifted[:3000]
    served[["person", "sex", "region"]].to_csv(people := tmp_path / "people.csv", index=False)
    served[["person", "approved"]].to_csv(outcomes := tmp_path / "outcomes.csv", index=False)

    def status():
        (model,) = json.loads(evenhand("status", "--json", "--out", tmp_path / "status").out)["models"]
        return model, [each["code"] for each in model["attention"]]

    def monitor(*more):
        run = evenhand("monitor", config, log, "--decision", "prediction", "--join", people, *more, "--out", tmp_path)
        assert run.code == 0, run.err
        return json.loads((tmp_path / "result.json").read_text())

    def send(rows):
        answer = HTTP.post(
            f"{url}/invocations", json={"dataframe_records": rows[["person", *FEATURES]].to_dict("records")}
        )
        return answer.raise_for_status().json()

    def logged():
        return sum(len(pd.read_csv(file)) for file in log.glob("[!._]*.csv"))

    assert evenhand("audit", config, "--promote").code == 0
    command = [
        BIN / "evenhand",
        "endpoint",
        project.name,
        "--port",
        port,
        "--poll",
        0.2,
        "--log",
        log,
        "--id",
        "person",
    ]
    with running(command, tmp_path / "endpoint.log", health=f"{url}/ping"):
        decided = [each for start in (0, 1500) for each in send(served[start : start + 1500])["predictions"]]
        wait_for(lambda: logged() == 3000, "the log")
        rates = (pd.Series(decided) == "yes").groupby(served.sex).mean()

        first = monitor()
        assert first["breach"] and first["evidence"]["new_rows"] == 3000
        late = monitor("--labels", outcomes)
        assert (late["evidence"]["new_rows"], late["evidence"]["new_labels"]) == (0, 3000)
        # A quiet batch of the champion's own decisions has evidence of its own, and must not hide the breach.
        fair_loans(500, seed=5, start=900_000).to_csv(tmp_path / "quiet.csv", index=False)
        assert evenhand("monitor", config, tmp_path / "quiet.csv").code == 0
        model, attention = status()
        assert attention[0] == "breach"
        assert [(each["decision"], each["breach"]) for each in model["monitors"]] == [
            (None, False),
            ("prediction", True),
        ]
        assert abs(late["assessment"]["constraints"][0]["value"] - (rates.male - rates.female)) < 1e-9
        assert "BREACH" in evenhand("status").out and "Breach" in (tmp_path / "status" / "status.html").read_text()

        assert evenhand("audit", project.config(drifted)).code == 0
        assert "not_promoted" in status()[1]
        assert evenhand("promote", project.name, "--by", "Risk committee").code == 0
        wait_for(lambda: HTTP.get(f"{url}/health").json()["model_version"] == "2", "the new champion")
        later = fair_loans(400, seed=6, start=700_000)
        pd.concat([served, later])[["person", "sex", "region"]].to_csv(people, index=False)
        assert send(later)["model_version"] == "2"
        wait_for(lambda: logged() == 3400, "the log")

    after = monitor()
    assert not after["breach"] and after["evidence"]["new_rows"] == after["assessment"]["rows"] == 400
    model, attention = status()
    assert (model["champion"]["version"], model["champion"]["signed_by"]) == ("2", "Risk committee")
    assert model["last_audit"]["is_champion"] and "breach" not in attention
    assert [(each["source"], each["value"]) for each in model["limits"]] == [
        ("batch", after["assessment"]["constraints"][0]["value"])
    ]
