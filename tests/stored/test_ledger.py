"""Output that an earlier version recorded in its ledger stays pondear's own."""

from pathlib import Path

from pondear.node_runtime.outputs import Outputs


def test_a_stored_ledger_still_tells_whose_a_file_is():
    results = Path(__file__).with_name("ledger-1") / "results.csv"
    assert Outputs("results").may_replace(results)
    assert not Outputs("report").may_replace(results)
