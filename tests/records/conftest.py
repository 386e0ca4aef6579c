import pytest


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "data"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
        return path

    return save
