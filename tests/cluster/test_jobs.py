"""The scripts of jobs/, submitted unedited."""

import av
import pytest
from runs import bits, run, table

pytestmark = pytest.mark.slurm

TWO_NODES = ["--nodes=2", "--ntasks=2"]
SHORT = ["--bodies", "300", "--gravity", "tree", "--steps", "150", "--dt", "0.01", "--snapshot-every", "0.5"]
ENDLESS = ["--bodies", "300", "--steps", "1000000", "--dt", "0.01"]
AWKWARD = "my $runs; *"  # a name that a careless script would split or expand


def steps(folder):
    path = folder / "diagnostics.csv"
    return path.read_text().count("\n") - 2 if path.exists() else -1


def log(folder, job):
    return (folder / f"slurm-{job}.out").read_text()


@pytest.fixture(scope="module")
def straight(cluster, tmp_path_factory):
    """The short run, unbroken and on one rank. It also compiles the kernels for the jobs."""
    folder = tmp_path_factory.mktemp("straight")
    run("plummer", folder, " ".join(SHORT))
    return bits(folder)


@pytest.fixture(scope="module", autouse=True)
def job_of_one_minute(cluster, straight, tmp_path_factory):
    """SLURM has no shorter limit, so the job sleeps through most of it while the other tests run."""
    folder = tmp_path_factory.mktemp("minute")
    (folder / "profile").write_text("sleep 45\n")
    options = ["--ntasks=1", "--time=1", f"--export=ALL,BASH_ENV={folder}/profile"]
    job = cluster.submit(folder, options, "run.sbatch", "plummer", *ENDLESS, "--out", "run")
    yield job, folder
    cluster.call("scancel", job)


def test_a_signalled_job_requeues_itself_ends_with_the_same_bits_and_is_then_rendered(
    cluster, straight, tmp_path
):
    folder = tmp_path / AWKWARD
    job = cluster.submit(tmp_path, TWO_NODES, "run.sbatch", "plummer", *SHORT, "--out", AWKWARD)
    small = ["--size", "160x90", "--seconds", "1", "--fps", "5"]
    render = cluster.submit(tmp_path, [f"--dependency=afterok:{job}"], "render.sbatch", AWKWARD, *small)

    cluster.wait(lambda: steps(folder) > 0)
    cluster.call("scancel", "--signal=USR1", job)
    assert cluster.outcome(job) == ("PENDING", 1), log(tmp_path, job)
    assert 0 < steps(folder) < 150
    assert cluster.show(render) == "PENDING"
    first_part = log(tmp_path, job)

    assert cluster.restart(job) == ("COMPLETED", 1), log(tmp_path, job)
    assert bits(folder) == straight
    assert log(tmp_path, job).startswith(first_part)
    assert cluster.outcome(render) == ("COMPLETED", 0), log(tmp_path, render)
    with av.open(folder / "movie.mp4") as movie:
        assert [(frame.width, frame.height) for frame in movie.decode(video=0)] == [(160, 90)] * 5


def test_a_cancelled_job_saves_its_last_step_and_does_not_requeue_itself(cluster, tmp_path):
    folder = tmp_path / "run"
    job = cluster.submit(tmp_path, TWO_NODES, "run.sbatch", "plummer", *ENDLESS, "--out", folder)
    cluster.wait(lambda: steps(folder) > 0)
    assert not any(folder.glob("checkpoint*"))
    cluster.call("scancel", job)
    assert cluster.outcome(job) == ("CANCELLED", 0)
    assert any(folder.glob("checkpoint*")), log(tmp_path, job)
    assert "by the signal SIGTERM" in log(tmp_path, job)


def test_a_failing_run_is_not_requeued_and_its_render_leaves_the_queue(cluster, tmp_path):
    job = cluster.submit(tmp_path, TWO_NODES, "run.sbatch", "no such file.dat", "--out", "run")
    render = cluster.submit(tmp_path, [f"--dependency=afterok:{job}"], "render.sbatch", "run")
    assert cluster.outcome(job) == ("FAILED", 0)
    assert log(tmp_path, job).count("no such file.dat: no such file") == 1
    assert cluster.outcome(render) == ("CANCELLED", 0)


def test_each_job_of_an_array_runs_its_own_seed_and_requeues_only_itself(cluster, tmp_path):
    longer = [*SHORT, "--steps", "600"]  # one rank is quick, and must still be running when it is signalled
    array = cluster.submit(tmp_path, ["--array=3,7"], "seeds.sbatch", AWKWARD, "plummer", *longer)
    first, last = (tmp_path / AWKWARD / f"seed-{seed}" for seed in (3, 7))
    cluster.wait(lambda: steps(last) > 0)
    cluster.call("scancel", "--signal=USR1", f"{array}_7")  # the one whose job id is also the array's
    assert cluster.outcome(f"{array}_7") == ("PENDING", 1), log(tmp_path, f"{array}_7")
    assert cluster.restart(f"{array}_7") == ("COMPLETED", 1), log(tmp_path, f"{array}_7")
    assert cluster.outcome(f"{array}_3") == ("COMPLETED", 0), log(tmp_path, f"{array}_3")
    run("plummer", tmp_path / "seven", " ".join([*longer, "--seed", "7"]))
    assert bits(last) == bits(tmp_path / "seven")
    assert "seed = 3\n" in (first / "run.toml").read_text()


def test_the_scaling_study_tabulates_what_each_run_timed(cluster, tmp_path):
    options = ["--nodes=2", "--ntasks=3", "--exclusive=user"]  # beside the job of one minute
    job = cluster.submit(tmp_path, options, "scaling.sbatch", AWKWARD, "plummer", "--bodies", "300")
    assert cluster.outcome(job) == ("COMPLETED", 0), log(tmp_path, job)
    rows = table(tmp_path / AWKWARD / "scaling.csv")
    assert rows[["ranks", "nodes"]].tolist() == [(1, 1), (2, 2), (3, 2)]
    for ranks, _, seconds, speedup, efficiency in rows:
        timings = table(tmp_path / AWKWARD / f"ranks-{ranks:.0f}/timings.csv")[1:]
        assert seconds == pytest.approx((timings["total_seconds"] - timings["snapshot_seconds"]).mean(), 1e-4)
        assert speedup == pytest.approx(rows["seconds_per_step"][0] / seconds, abs=0.006)
        assert efficiency == pytest.approx(speedup / ranks, abs=0.011)


@pytest.mark.parametrize("script", ["seeds.sbatch", "scaling.sbatch"])
def test_a_forgotten_folder_is_asked_for(cluster, tmp_path, script):
    options = ["--array=1", "--ntasks=1", "--exclusive=user", "--output=log"]
    job = cluster.submit(tmp_path, options, script, "plummer", "--bodies", "300")
    assert cluster.outcome(job) == ("FAILED", 0)
    assert (tmp_path / "log").read_text().startswith("Name a folder, then the run")


def test_a_plain_srun_is_refused_before_anything_is_written_with_the_command_that_works(cluster, tmp_path):
    command = ["--nodes=2", "--ntasks=4", "pnbody", "run", "plummer", "--bodies", "30", "--steps", "0"]
    refused = cluster.call("srun", *command, check=False, cwd=tmp_path)
    assert refused.returncode == 2
    assert refused.stderr.count("Start it with: srun --mpi=pmi2 pnbody run") == 1
    assert not any(tmp_path.iterdir())

    assert "4 ranks" in cluster.call("srun", "--mpi=pmi2", *command, cwd=tmp_path).stdout
    assert [folder.name for folder in (tmp_path / "runs").iterdir()] == ["plummer"]


def test_a_job_stops_before_its_time_limit_and_requeues_itself(cluster, job_of_one_minute):
    job, folder = job_of_one_minute
    assert cluster.outcome(job) == ("PENDING", 1), log(folder, job)
    assert "TIME LIMIT" not in log(folder, job)
    assert any((folder / "run").glob("checkpoint*"))
