"""The code in docs/recipes.md, pointed at a test's own broker and topics."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def recipe(deployment, holding):
    """The one block of code that holds this text."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if holding in block)
    block = block.replace("localhost:9092", deployment.connection.broker).replace("driftline.", f"{deployment.name}.")
    return re.sub(r"(?<= )telemetry(?!:)", deployment.input, block)


def start_worker(deployment, holding):
    program, command, *options = shlex.split(recipe(deployment, holding))
    assert (program, command) == ("driftline", "worker")
    at = options.index("--input")  # the deployment gives that itself
    assert options[at + 1] == deployment.input
    return deployment.start_worker(*options[:at], *options[at + 2 :])
