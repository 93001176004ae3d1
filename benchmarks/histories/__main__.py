"""Seeded histories of faults, with the nodes' logs compared against the gateway's database.

    python benchmarks/histories --faults 10000

The queue, uplinks, receivers and database are the real ones, in one process with simulated time. Cards, links and
detections are simulated. The first history that goes wrong ends the run, and `--first SEED` repeats it.
"""

import argparse
import logging
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from history import play

KINDS = ["mqtt", "serial", "lorawan", "none"]
FAULTS_EACH = 25

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--faults", type=int, default=10_000, help="in all")
parser.add_argument("--uplink", choices=KINDS, action="append", help="by default each in turn")
parser.add_argument("--first", type=int, default=0, metavar="SEED")
given = parser.parse_args()
logging.disable()

kinds = given.uplink or KINDS
faults: Counter[str] = Counter()
for kind in kinds:
    tally: Counter[str] = Counter()
    for seed in range(given.first, given.first + -(-given.faults // (FAULTS_EACH * len(kinds)))):
        with TemporaryDirectory(prefix="pondear-") as folder:
            try:
                done, found = play(Path(folder).resolve(), kind, seed, FAULTS_EACH)
            except Exception as error:
                error.add_note(f"To repeat it: --uplink {kind} --first {seed} --faults {FAULTS_EACH}")
                raise
        faults.update(done)
        tally.update(found)
    print(f"{kind}: " + ", ".join(f"{number:,} {what}" for what, number in tally.items()))
print(", ".join(f"{name} {number:,}" for name, number in faults.most_common()))
print(f"{faults.total():,} faults in {time.process_time():.0f} s of CPU")
