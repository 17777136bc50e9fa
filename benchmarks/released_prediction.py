"""`released_prediction.py ADULT FOLDER PARTIES` trains, and prints one-record predictions' seconds.

The suite `serving` runs this under 745a494. It has that release's names, such as `ppdt_core.trees`,
so it cannot run today's code by mistake.
"""

import json
import sys
import time
from pathlib import Path

from ppdt_core.trees.options import Partition, TrainingOptions

from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.row_ids import row_ids
from ppdt_miner.rehearsal.simulation import Rehearsal, running

CALLS = 21

if __name__ == "__main__":
    path, folder, parties = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    table, options = read_table(TableSettings(path=path, label="income")), TrainingOptions(boost=30)
    rehearsal = Rehearsal(table, Partition.VERTICAL, parties, options, folder, dealer=parties > 2)
    seconds = []
    with running(rehearsal.lay_out()) as miner:
        miner.train("m")
        for record in row_ids(table)[:CALLS]:
            started = time.perf_counter()
            found = miner.predict("m", [record])
            seconds.append(time.perf_counter() - started)
            assert found.predicted[0] is not None, found.statuses
    print(json.dumps(seconds))
