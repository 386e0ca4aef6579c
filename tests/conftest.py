from contextlib import closing

import pytest
from hypothesis import settings

from driftline.trial.broker import Broker
from tests.support.deployment import Deployment

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def broker():
    """One real Kafka for the whole run. Use topic names of your own, and never stop it."""
    with Broker() as running:
        yield running


@pytest.fixture
def deployment(broker, tmp_path):
    with closing(Deployment(broker.address, tmp_path)) as made:
        yield made
