import os

import pytest

from lhmst_platform.errors import LhmstError
from lhmst_platform.execution.helpers import in_helper


def test_one_other_process_takes_call_after_call():
    assert in_helper(os.getpid) == in_helper(os.getpid) != os.getpid()


def test_an_error_comes_back_and_the_helper_lives_on():
    helper = in_helper(os.getpid)
    with pytest.raises(ZeroDivisionError):
        in_helper(divmod, 1, 0)
    assert in_helper(os.getpid) == helper


def test_a_call_that_ends_every_helper_is_reported():
    with pytest.raises(LhmstError, match=r"two helper processes in turn \(exit status 3\)"):
        in_helper(os._exit, 3)
    assert in_helper(divmod, 7, 2) == (3, 1)


def test_libraries_keep_to_one_thread_there():
    import cv2

    assert in_helper(cv2.getNumThreads) == 1
