import re

from hypothesis import example, given
from hypothesis import strategies as st

from driftline.notify.incident import Alert
from driftline.notify.outbox import Notice
from driftline.notify.wording import Wording
from tests.notify.helpers import opened


def labels(tags, is_group=False):
    alert = Alert("info", opened("web-7", 0.0), tags, is_group, ("web-7",), 1, 1)
    return Wording("prod", None).for_alertmanager(Notice(alert, 100.0, is_firing=True), 100.0)["labels"]


def test_tags_keep_their_names_where_they_can():
    tags = {"k8s.pod": "a", "k8s_pod": "b", "severity": "page", "9lives": "c", "__name__": "d", "blank": ""}

    added = labels(tags).items() - labels({}).items()

    assert dict(added) == {
        "k8s_pod_": "a",
        "k8s_pod": "b",
        "tag_severity": "page",
        "tag_9lives": "c",
        "tag___name__": "d",
    }


@given(st.dictionaries(st.text(max_size=4) | st.sampled_from(list(labels({}))), st.text(min_size=1)), st.booleans())
@example({"stream": "a", "tag_stream": "b", "tag.stream": "c"}, True)
def test_every_tag_becomes_a_valid_label_and_overrides_none_of_ours(tags, is_group):
    ours, result = labels({}, is_group), labels(tags, is_group)

    assert ours.items() <= result.items()
    assert sorted(value for name, value in result.items() if name not in ours) == sorted(tags.values())
    assert all(re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name) for name in result)
