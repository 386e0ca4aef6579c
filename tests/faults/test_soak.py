import pytest

from tests.faults.soak import soak


def test_a_short_soak(tmp_path):
    soak(tmp_path, 50, 1)


def test_the_check_fails_when_the_commit_logic_is_broken(tmp_path):
    with pytest.raises(AssertionError, match="lost or doubled"):
        soak(tmp_path, 1, 1, "forget_the_position")
