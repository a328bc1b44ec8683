import json
import shutil

import pandas as pd
import pytest

from tests.samples import loan_settings, loans, wage_settings, wages, write_project


@pytest.fixture
def assess(evenhand, tmp_path):
    """Runs `evenhand assess` on a path, or on columns that it first writes to a CSV."""

    def run(data, flags, *more):
        if isinstance(data, dict | pd.DataFrame):
            pd.DataFrame(data).to_csv(tmp_path / "data.csv", index=False)
            data = tmp_path / "data.csv"
        return evenhand("assess", data, *flags.split(), *more)

    return run


@pytest.fixture
def assessed(assess):
    def run(data, flags, *more):
        done = assess(data, flags, *more, "--json")
        assert (done.code, done.err) == (0, "")
        return json.loads(done.out)

    return run


@pytest.fixture(scope="session")
def audits(new_home, prefect_api, tmp_path_factory):
    """One store with three audits of loans, the last of which fails on its data, and one audit of wages."""
    from fairness.errors import InputError
    from flows.audit import audit
    from tests.projects import leave_out_plots

    home, folder = new_home(), tmp_path_factory.mktemp("audits")
    first = loans(2500)
    grown = pd.concat([first, loans(800, seed=1, start=2500).assign(region="</script><b>east")])
    tighter = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.12}]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_HOME", str(home))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        leave_out_plots(patch)
        results = {
            name: audit(str(write_project(folder / name, frame, settings)), out=str(folder / name))
            for name, frame, settings in (
                ("first", first, loan_settings()),
                ("second", grown, loan_settings(require=tighter)),
                ("wages", wages(1500), wage_settings()),
            )
        }
        with pytest.raises(InputError):
            audit(str(write_project(folder / "broken", first.assign(approved="yes"), loan_settings())))
    return {"home": home, "folder": folder, **results}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Opens a file offline, and fails the test if the page asks for anything else or logs an error."""
    context, events = browser.new_context(offline=True), []

    def open_file(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert events == []
