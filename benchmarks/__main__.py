import importlib
import os
import sys
import warnings

from benchmarks.measuring import HEADER

TOPICS = (
    "fits",
    "classifier",
    "accuracy",
    "tables",
    "diagnostics",
    "studies",
    "mixed",
    "mixture",
    "networks",
    "missing",
    "scaling",
)

warnings.simplefilter("ignore")
print(f"{os.cpu_count()} cores\n\n{HEADER}", flush=True)
for topic in sys.argv[1:] or TOPICS:
    for row in importlib.import_module(f"benchmarks.{topic}").run():
        print(row, flush=True)
