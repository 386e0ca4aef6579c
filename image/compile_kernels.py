"""Fills Numba's cache while the image is built, by taking a made-up fleet through what the services do."""

import json
from collections.abc import Sequence

import numpy as np
from aiokafka import TopicPartition

from driftline.kafka.results import assignments_bulk
from driftline.kafka.worker import compile_all_kernels
from driftline.rebuild.sampling import Selection
from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.records.pack import to_packs
from driftline.records.tables import to_table
from driftline.scoring import stored
from driftline.scoring.entries import Entry, Feedback, Tick, ViewRequest
from driftline.scoring.fleet import model_parts
from driftline.scoring.output import Output
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection, Reading
from driftline_models.ghsog import no_worse, train

FAMILY, HOSTS, STEPS, START = "fleet", 4, 1000, 1.7e9


def packs(topic: str, first: int, rows: Sequence[dict], reading: Reading) -> list[Entry]:
    values: list[bytes | None] = [json.dumps(row).encode() for row in rows]
    offsets = list(range(first, first + len(rows)))
    batch, _ = Decoder(reading).decode(Messages(Origin(topic), offsets, [None] * len(rows), values, offsets))
    to_table(batch, batch.fields)
    return list(to_packs(batch, 1 << 20))


def hosts(first: int) -> list[Entry]:
    """Of two kinds, with a counter, a category and a label. All fail near the end."""
    rng, rows = np.random.default_rng(first), []
    for offset in range(first, first + HOSTS * STEPS):
        step, host = divmod(offset, HOSTS)
        load = rng.normal() + 20 * (host % 2) + 200 * (step % STEPS > STEPS - 10)
        row = {"time": START + 60 * step, "host": f"h{host}", "load": load, "free": rng.normal(), "sent": 7 * step}
        rows.append(row | {"mode": "ab"[step % 2], "role": "xy"[host % 2]})
    return packs(FAMILY, first, rows, Reading(key=("host",), label="role"))


def scan() -> list[Entry]:
    flow = {"src_addr": "scanner", "dst_addr": "server", "bytes": 40, "tcp_flags": 2}
    rows = [flow | {"time_received": START + port / 100, "dst_port": port} for port in range(STEPS)]
    return packs("flows", 0, rows, Reading(format="goflow2"))


def main() -> None:
    compile_all_kernels()
    scorer = Scorer(State(Detection(), views_enabled=True))

    def apply(*entries: Entry) -> Output:
        # Through the stored form, since Numba compiles a kernel again for arrays that are read-only.
        output = scorer.apply(stored.decode(stored.encode(entry), Entry) for entry in entries)
        for results in output.assignments:
            list(assignments_bulk(TopicPartition("", 0), results).batches(True, 0))
        return output

    history = Selection()
    for key, sample in apply(*hosts(0)).samples:
        history.add(key, sample)
    examples, held_out = history.split(FAMILY)
    first = train(examples.table, streams=examples.streams)
    model = train(examples.table, examples.labels, streams=examples.streams, previous=first)
    no_worse(model, first, held_out.table, held_out.labels)
    model.describe()

    output = apply(*model_parts(FAMILY, 1, model.to_bytes()), *hosts(HOSTS * STEPS))
    for report in output.reports:
        event = report.event
        for real in True, False:
            apply(Feedback(event.incident, FAMILY, event.stream, event.kind, None, report.signature, real, "fault"))
    apply(*scan())
    apply(ViewRequest(FAMILY, "h0"), *(Tick([(FAMILY, 0, now)], {FAMILY: 1}) for now in (1.0, 2.0)))


if __name__ == "__main__":
    main()
