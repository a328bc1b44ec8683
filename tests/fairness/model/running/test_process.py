"""A model that brings code runs in a process of its own, which is never left behind."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import pandas as pd
import psutil
import pytest

from fairness.errors import InputError, ModelCallError, ModelProcessError
from fairness.model.running import process
from tests.fairness.model.running.models import OBEDIENT, is_running, original, save_with_code
from tests.servers import wait_for

pytestmark = pytest.mark.slow
HELPER = "subprocess.Popen(['sleep', '600']).pid"
HANG = "ctypes.PyDLL(None).sleep(600)"  # in native code, holding the interpreter's lock


def do(model, *cells):
    return model.call("predict", pd.DataFrame({"do": cells}))["0"].tolist()


def traces(model):
    """Its process, one that it started, and its temporary folder."""
    *pids, scratch = do(model, "os.getpid()", HELPER, "os.environ['TMPDIR']")
    return pids, Path(scratch).parent


def assert_gone(pids, scratch):
    wait_for(lambda: not any(map(is_running, pids)) and not scratch.exists(), "the model's processes to end", 30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_with_code(tmp_path_factory.mktemp("models") / "obedient", OBEDIENT)


@pytest.fixture(scope="module")
def model(folder):
    return original(folder)


def test_two_versions_with_a_module_of_one_name_each_run_their_own(model, tmp_path, monkeypatch):
    (tmp_path / "scoring.py").write_text("raise SystemExit('the installed module of that name was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    second = original(save_with_code(tmp_path / "second", OBEDIENT.replace("GOOD = 1", "GOOD = 2")))
    assert [do(each, "Grade.GOOD.value") for each in (model, second, model)] == [[1], [2], [1]]
    assert "scoring" not in sys.modules


def test_two_versions_of_a_class_that_was_pickled_by_value_each_run_their_own(tmp_path):
    class Constant(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return [self.answer] * len(model_input)

    for answer in (1, 2):
        Constant.answer = answer
        mlflow.pyfunc.save_model(tmp_path / str(answer), python_model=Constant(), pip_requirements=[])
    first, second = original(tmp_path / "1"), original(tmp_path / "2")
    assert [do(each, "") for each in (first, second, first)] == [[1], [2], [1]]


def test_it_has_one_thread_no_telemetry_and_none_of_our_modules(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit('the working directory was searched')")
    monkeypatch.setattr(sys, "path", [str(Path(entry).absolute()) for entry in sys.path])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    model = original(save_with_code(tmp_path / "model", OBEDIENT))
    asked = ["os.environ['OMP_NUM_THREADS']", "os.environ['MLFLOW_DISABLE_TELEMETRY']", "'fairness' in sys.modules"]
    assert do(model, *asked) == ["1", "true", False]


def test_what_it_prints_reads_or_raises_leaves_it_running(model):
    [pid] = do(model, "os.getpid()")
    assert do(model, "print('noise')", "os.write(1, b'noise')", "sys.stdin.read()") == [None, 5, ""]
    with pytest.raises(ModelCallError, match=r"^ValueError: bad row$"):
        do(model, r"exec('raise ValueError(\'bad row\\nJane Doe\')')")
    assert do(model, "os.getpid()", "Grade.GOOD") == [pid, "Grade.GOOD"]
    assert not model.facts.is_native


def test_it_collects_garbage_as_any_process_does(model):
    assert do(model, "__import__('gc').isenabled()") == [True]


def test_threads_get_their_own_answers(model):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda number: do(model, *[str(number)] * number), range(1, 100)))
    assert answers == [[number] * number for number in range(1, 100)]


def test_copies_share_its_process_but_only_with_consent(model, folder):
    assert do(pickle.loads(pickle.dumps(model)), "os.getpid()") == do(model, "os.getpid()")
    with pytest.raises(InputError, match="code would run"):
        do(original(folder, consent=False), "1")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_starts_its_own_process_and_leaves_ours_alone(model):
    [ours], (reader, writer) = do(model, "os.getpid()"), multiprocessing.Pipe()
    fork = multiprocessing.get_context("fork").Process(target=lambda: writer.send(traces(model)))
    fork.start()
    assert reader.poll(120)
    pids, scratch = reader.recv()
    fork.join()
    assert_gone(pids, scratch)
    assert ours not in pids and do(model, "os.getpid()") == [ours]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("os._exit(7) if os.fork() else time.sleep(600)", "exit code 7"), ("ctypes.string_at(0)", "SIGSEGV")],
)
def test_a_death_is_named_and_the_next_call_starts_it_again(model, cell, cause):
    left = traces(model)
    with pytest.raises(ModelProcessError, match=f"died .{cause}"):
        do(model, cell)
    assert_gone(*left)
    assert do(model, "1") == [1]


def test_a_hang_is_ended_and_a_large_batch_has_longer(model, monkeypatch):
    left = traces(model)
    monkeypatch.setenv("EVENHAND_MODEL_SECONDS", "1")
    monkeypatch.setattr(process, "ROWS", 2)
    assert do(model, "time.sleep(1.2)", *["1"] * 99)[1] == 1
    with pytest.raises(ModelProcessError, match=r"within 1 seconds.*EVENHAND_MODEL_SECONDS"):
        do(model, HANG)
    assert_gone(*left)
    monkeypatch.setenv("EVENHAND_MODEL_SECONDS", "soon")
    with pytest.raises(InputError, match=r"^EVENHAND_MODEL_SECONDS is 'soon'"):
        do(model, "1")


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job, and its children, ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_after_an_interrupt_no_call_gets_the_answer_to_another(model):
    left = traces(model)
    threading.Timer(0.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        do(model, "time.sleep(20)")
    assert_gone(*left)
    assert do(model, "2") == [2]


def test_dropping_it_ends_its_processes_at_once(tmp_path):
    before, model = set(psutil.Process().children()), original(save_with_code(tmp_path / "model", OBEDIENT))
    pids, scratch = traces(model)
    gc.disable()
    try:
        with pytest.raises(ModelCallError):
            do(model, "1 / 0")
        del model
        assert set(psutil.Process().children()) <= before and not scratch.exists()
    finally:
        gc.enable()
    assert_gone(pids, scratch)


def test_one_that_cannot_be_started_again_does_not_blame_the_rows(tmp_path, monkeypatch):
    model = original(save_with_code(tmp_path / "model", f"{OBEDIENT}\nLICENCE = os.environ['LICENCE']"))
    monkeypatch.setenv("LICENCE", "valid")
    with pytest.raises(ModelProcessError, match="died"):
        do(model, "sys.exit()")
    monkeypatch.delenv("LICENCE")
    with pytest.raises(ModelProcessError, match="cannot be started again: KeyError"):
        do(model, "1")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_its_owner(model, tmp_path, ending):
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    script = (
        "import os, pickle, sys, time, pandas as pd\n"
        "model = pickle.load(open(sys.argv[1], 'rb'))\n"
        "do = lambda *cells: model.call('predict', pd.DataFrame({'do': cells}))['0']\n"
        f"print(*do('os.getpid()', {HELPER!r}, 'os.environ[\"TMPDIR\"]', 'print(1)')[:3], flush=True)\n"
        "do(*sys.argv[2:])"
    )
    cells = [f"open({str(tmp_path / 'hangs')!r}, 'w').close()", HANG if ending else "1"]
    command = [sys.executable, "-c", script, tmp_path / "model.pickle", *cells]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as owner:
        *pids, scratch = owner.stdout.readline().split()
        assert len(pids) == 2  # what the model prints is not in its owner's output
        wait_for((tmp_path / "hangs").exists, "the last call")
        if ending:
            pids += [child.pid for child in psutil.Process(owner.pid).children()]
            os.killpg(owner.pid, ending)
    assert_gone(list(map(int, pids)), Path(scratch).parent)


@pytest.mark.parametrize(
    ("source", "said"), [("import their_library", "No module named 'their_library'"), ("raise SystemExit(3)", "code 3")]
)
def test_one_that_will_not_load_points_to_its_own_environment(tmp_path, source, said):
    before = set(psutil.Process().children())
    with pytest.raises(InputError, match=rf"{said}.*model.environment: own.*their-library 1 .here not installed"):
        original(save_with_code(tmp_path / "model", source, ["their-library==1"])).load()
    assert set(psutil.Process().children()) <= before
