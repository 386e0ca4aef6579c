"""The `driftline` command."""

import gc
import logging
import os
import sys

import click

from driftline.cli import broker, detect, incidents, inspection, models, notify, operations, options, streaming, web
from driftline.cli.terminal import log_as_json, say, start_logging
from driftline.errors import DriftlineError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="driftline")
def driftline() -> None:
    """Anomaly detection for telemetry that already flows through Kafka.

    Every option can also come from a DRIFTLINE_* variable, or from the TOML file that --config names.
    """


_json_logs = options.option(
    "--json-logs", is_flag=True, expose_value=False, callback=lambda _c, _p, on: log_as_json(on), help="Log as JSON."
)
for service in streaming.worker, models.rebuild, notify.notify, web.web:
    _json_logs(service)
for command in (
    *(detect.detect, detect.evaluate),
    *(streaming.worker, streaming.replay),
    *(incidents.tail, incidents.feedback, incidents.mute),
    *(models.train, models.classify, models.rebuild, models.models),
    *(inspection.inspect, inspection.dead_letters, notify.notify, web.web),
    *(operations.topics, operations.state),
    *(broker.broker, broker.demo),
):
    driftline.add_command(command)


class _HideUnused:
    """Numba and Arrow load SciPy and pandas if they can, which doubles the start-up. No command needs them."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("scipy", "pandas"):
            raise ModuleNotFoundError(f"driftline's commands do without {name}", name=name)


def main() -> None:
    sys.meta_path.insert(0, _HideUnused())
    gc.set_threshold(200_000)  # loading libraries makes many objects, and little garbage
    start_logging()
    try:
        status = driftline(standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        status = _fail(" ".join(error.format_message().split()), error.exit_code)
    except click.Abort:
        status = 130
    except BrokenPipeError:  # as after `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except DriftlineError as error:
        status = _fail(str(error))
    except OSError as error:
        status = _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    gc.freeze()  # or Python would go through every object before it exits
    sys.exit(status)


def _fail(message: str, status: int = 1) -> int:
    say(f"driftline: {message}", logging.ERROR)
    return status
