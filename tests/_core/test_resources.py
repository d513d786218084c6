from metaml._core.resources import get_cpu_count


def test_cpu_count_respects_the_cgroup_quota_and_omp_num_threads(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)  # joblib reads the cgroup's quota
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [get_cpu_count(n_jobs) for n_jobs in (-1, -2, -9, 3, None)] == [6, 5, 1, 3, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert get_cpu_count(-1) == 2
