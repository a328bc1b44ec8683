import pytest

from fairness.data.reading import ReadOptions, files, parquet, read_table, text


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def read(write):
    """Reads text or bytes as a file; keywords are arguments of `read_table`, or else settings."""

    def read(content, **given):
        own = {key: given.pop(key) for key in ("needed", "only_needed", "as_text", "known") if key in given}
        return read_table(write(content), ReadOptions(**given), **own)

    return read


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 256)
    monkeypatch.setattr(text, "_CELLS_A_BATCH", 100)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 1024)
