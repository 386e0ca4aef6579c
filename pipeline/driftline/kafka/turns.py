"""Long computations take turns, so that the broker works on what one has made while the next runs.

Left to itself, the event loop runs all that are ready in a row, and then waits for all their requests at once.
"""

import asyncio

_ROUNDS = 12  # of the loop: about as many as aiokafka needs to get from an answer to the next request


class Turns:
    def __init__(self) -> None:
        self._queue = asyncio.Lock()

    async def wait(self) -> None:
        """The turn lasts until the caller next awaits something."""
        async with self._queue:
            for _ in range(_ROUNDS):
                await asyncio.sleep(0)
