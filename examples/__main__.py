"""Runs every example, with the seed given or 0, and sets our numbers beside the published ones."""

import sys

from examples import STUDIES, compare
from sim import ConfigError, run_study
from sim.report.api import one_line
from sim.status import RETRIED

seed = int(sys.argv[1]) if sys.argv[1:] else 0
is_right = True
for name, file in STUDIES.items():
    settings = {"seed": seed, "out": f"outputs/examples/{name}"}
    try:
        report = run_study(file, **settings)
    except ConfigError as error:
        if not str(error).startswith("methods.sparse_lts"):
            raise
        print(f"Left out: {error}")
        report = run_study(file, "~methods=sparse_lts", **settings)
    table = compare(name, report.fits, report.summary)
    if len(table):
        print(table.to_string(index=False, float_format="{:.5g}".format))
    if report.n_failed:
        print(one_line(report))
    is_right &= bool(table["agrees"].all() and not report.fits["status"].isin(RETRIED).any())
print("All reports: outputs/index.html")
sys.exit(not is_right)
