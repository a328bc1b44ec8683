"""The training cache."""

from tasks.orchestration.cache import TrainingCache


def test_the_cache_keeps_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
    monkeypatch.setenv("EVENHAND_CACHE_MB", "1")
    caches = [TrainingCache(name, "key") for name in "abc"]
    for cache in caches:
        cache.save("step", bytes(400_000))
    caches[0].save("too large", bytes(1_100_000))
    assert [cache.load("step") is not None for cache in caches].count(True) == 2 and caches[2].load("step")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.pickle")) <= 1e6
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    for path in tmp_path.rglob("*.pickle"):
        path.write_bytes(b"cut short")
    assert caches[2].load("step") is None
