"""The peers that worker.py times: Quix Streams at its default settings, so at least once."""

import argparse
import gc
from typing import Any

import msgpack
from quixstreams import Application, message_context
from quixstreams.models import Deserializer, SerializationContext
from river.anomaly import HalfSpaceTrees

models: dict[bytes, HalfSpaceTrees] = {}


class MsgpackDeserializer(Deserializer):
    def __call__(self, value: bytes, ctx: SerializationContext) -> Any:
        return msgpack.unpackb(value)


def assign(record: dict[str, Any], key: bytes, _timestamp: int, _headers: Any) -> dict[str, Any]:
    time, record = (record["timestamp"], record["fields"]) if "fields" in record else (record.pop("time"), record)
    model = models.get(key)
    if model is None:
        # The trees need each feature's range. Fixing it once spares the peer the cost of a scaler.
        limits = {name: (0.0, 3 * value) for name, value in record.items()}
        model = models[key] = HalfSpaceTrees(limits=limits, seed=0)
        gc.freeze()  # or the collector would walk millions of earlier nodes again and again
    score = model.score_one(record)
    model.learn_one(record)
    source = message_context()
    return {
        "stream": key.decode(),
        "time": time,
        "score": score,
        "anomaly": score > 0.95,
        "partition": source.partition,
        "offset": source.offset,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", required=True)
    parser.add_argument("--input", required=True)
    parser.add_argument("--name", required=True)
    parser.add_argument("--encoding", required=True)
    parser.add_argument("--pass-on", action="store_true", help="only parse each record and send it on")
    options = parser.parse_args()

    app = Application(options.broker, consumer_group=options.name, auto_offset_reset="earliest")
    deserializer = MsgpackDeserializer() if options.encoding == "msgpack" else "json"
    records = app.dataframe(app.topic(options.input, value_deserializer=deserializer))
    if not options.pass_on:
        records = records.apply(assign, metadata=True)
    records.to_topic(app.topic(f"{options.name}.assignments"))
    app.run()


if __name__ == "__main__":
    main()
