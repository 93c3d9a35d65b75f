from tests.chaos.run import run


def test_jobs_on_three_sites_keep_their_results_through_every_kind_of_fault(tmp_path):
    report = run(tmp_path, jobs=4, faults=13, seed=1, longest_outage=2)
    assert not report.problems, "\n".join(report.problems)
    assert len(report.faults) == 13
    assert report.figures["restarts of components"]
