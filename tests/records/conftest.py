import pytest

from driftline.records.parsing import learner


@pytest.fixture(autouse=True, scope="module")
def scan_even_small_inputs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "WORTH_BYTES", 0)
        yield


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "data"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
        return path

    return save
