"""Running a command's work against Kafka."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from driftline.errors import DriftlineError

Result = TypeVar("Result")


def run(work: Coroutine[Any, Any, Result]) -> Result:
    import asyncio

    from aiokafka.errors import KafkaError

    from driftline.kafka.security import explain_failure

    try:
        return asyncio.run(work)
    except KafkaError as error:
        raise explain_failure(error) from error
    except TimeoutError as error:
        raise DriftlineError("Kafka stopped answering") from error
