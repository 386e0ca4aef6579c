"""A small run of benchmarks/pages.py, with the real detector."""

from benchmarks.pages import PAGES_PER_WEEK, among, judge, simulate


def test_noise_keeps_to_the_budget_while_faults_page_and_an_outage_pages_once():
    week = simulate(healthy=600, outage=100, seed=1)

    calm = judge(among(week, 600))
    lone, outage = (judge(among(week, 600, name)) for name in ("fault", "outage"))

    assert len(among(week, 600).events) > 20 * PAGES_PER_WEEK  # or there would be nothing to hold back
    assert calm.false_pages <= 2 * PAGES_PER_WEEK
    assert len(lone.fault_delays_s) >= 18
    assert outage.outage_pages == 1
