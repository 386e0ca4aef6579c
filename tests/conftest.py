import pytest
from hypothesis import settings

from driftline.trial.broker import Broker

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def broker():
    """One real Kafka for the whole run. Use topic names of your own, and never stop it."""
    with Broker() as running:
        yield running
