"""A sync that is sent a signal at one exact step: `python killed_sync.py SIGNAL STAGE FILE before|after ARGUMENTS...`.

Every change to a project is a rename. The step is the first rename onto FILE while STAGE is running.
"""

import os
import signal
import sys
import traceback

from lhmst_platform import cli

signal_name, stage, file, moment = sys.argv[1:5]
rename = os.replace


def replace(source, destination):
    here = os.fspath(destination).endswith(file) and any(frame.name == stage for frame in traceback.extract_stack())
    if not here or moment == "after":
        rename(source, destination)
    if here:
        os.replace = rename
        os.kill(os.getpid(), signal.Signals[signal_name])


os.replace = replace
sys.argv[1:5] = ["sync"]
cli.main()
