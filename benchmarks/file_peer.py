"""The peers that files.py times: scripts that read and write what `detect`, `train` and `classify` do."""

import csv
import pickle
import sys
from pathlib import Path

import orjson


def detect(path: Path) -> None:
    from river.anomaly import HalfSpaceTrees

    models = {}
    with path.open() as file:
        for offset, row in enumerate(csv.DictReader(file) if path.suffix == ".csv" else map(orjson.loads, file)):
            host, time = row.pop("host"), float(row.pop("time"))
            record = {name: float(value) for name, value in row.items()} if path.suffix == ".csv" else row
            if host not in models:
                models[host] = HalfSpaceTrees(limits={name: (0.0, 3 * x) for name, x in record.items()}, seed=0)
            score = models[host].score_one(record)
            models[host].learn_one(record)
            result = {"stream": host, "time": time, "score": score, "anomaly": score > 0.95, "offset": offset}
            sys.stdout.buffer.write(orjson.dumps(result, option=orjson.OPT_APPEND_NEWLINE))


def train(path: Path, model: Path) -> None:
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier

    frame = pd.read_csv(path)
    features = pd.get_dummies(frame.drop(columns="truth"))
    model.write_bytes(pickle.dumps(RandomForestClassifier(random_state=0).fit(features, frame["truth"])))


def classify(path: Path, model: Path) -> None:
    import pandas as pd

    forest = pickle.loads(model.read_bytes())
    features = pd.get_dummies(pd.read_csv(path)).reindex(columns=forest.feature_names_in_, fill_value=0)
    pd.DataFrame({"label": forest.predict(features)}).to_json(sys.stdout, orient="records", lines=True)


if __name__ == "__main__":
    {"detect": detect, "train": train, "classify": classify}[sys.argv[1]](*map(Path, sys.argv[2:]))
