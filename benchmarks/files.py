"""The commands that read files, as whole processes on one core, beside scripts that do the same."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import DRIFTLINE
from workload import INTERVAL_S, START_S, Workload, simulate

PEER = [sys.executable, Path(__file__).with_name("file_peer.py")]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*command: object) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    most = 0
    while process.poll() is None:
        # Its own high-water mark: the figure from wait4 would start at this process's size.
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        most = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), most)
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}")
    return Cost(time.monotonic() - started, most / 1000)


def write_fleet(path: Path, rows: int, streams: int = 100) -> Path:
    workload = Workload(streams=streams)
    frame = pd.DataFrame(simulate(rows // streams, streams, 8).reshape(-1, 8), columns=workload.names)
    frame.insert(0, "time", START_S + np.arange(rows) // streams * INTERVAL_S)
    frame.insert(0, "host", np.tile(workload.keys, rows // streams))
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_json(path, orient="records", lines=True)
    return path


def time_detect(folder: Path, rows: int) -> None:
    def detect(path: Path) -> Cost:
        return cost(DRIFTLINE, "detect", path, "--key", "host")

    small = write_fleet(folder / "small.csv", 1000, streams=1)
    detect(small)  # compiles
    print(f"--help: {min(cost(DRIFTLINE, '--help').seconds for _ in range(3)):.2f} s")
    print(f"detect on 1,000 rows: {min(detect(small).seconds for _ in range(3)):.2f} s", flush=True)
    for suffix in "csv", "jsonl":
        whole, tenth = (write_fleet(folder / f"{n}.{suffix}", n) for n in (rows, rows // 10))
        ours, ours_on_tenth, peer = detect(whole), detect(tenth), cost(*PEER, "detect", tenth)
        start = cost(*PEER, "detect", write_fleet(folder / f"first.{suffix}", 30_000)).seconds
        peer_s = start + (peer.seconds - start) * (rows - 30_000) / (rows // 10 - 30_000)
        print(
            f"detect on {rows:,} rows of {suffix}: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB; "
            f"River {peer_s:.0f} s (from a tenth, start-up counted once); ours is {peer_s / ours.seconds:.1f}x\n"
            f"  a tenth of the rows: {ours_on_tenth.seconds:.1f} s, {ours_on_tenth.megabytes:.0f} MB",
            flush=True,
        )
    few, many = (detect(write_fleet(folder / "streams.csv", 300 * n, n)).seconds for n in (500, 5000))
    print(f"detect on 300 rows each of 500 and of 5,000 streams: {few:.1f} s and {many:.1f} s", flush=True)


def time_ghsog(folder: Path, kdd99: Path) -> None:
    frame = pd.read_csv(kdd99)
    is_test, model = frame.pop("judged") == 1, folder / "model"
    frame[is_test].drop(columns="truth").to_csv(test := folder / "test.csv", index=False)
    trained = []
    for rows in 5000, (~is_test).sum() // 10, (~is_test).sum():  # the first compiles
        frame[~is_test].sample(rows, random_state=0).to_csv(train := folder / "train.csv", index=False)
        trained.append(cost(DRIFTLINE, "train", train, "--label", "truth", "--output", model).seconds)
    cost(DRIFTLINE, "classify", folder / "train.csv", "--model", model)
    ours = {"train": trained[-1], "classify": cost(DRIFTLINE, "classify", test, "--model", model).seconds}
    for command, path in ("train", train), ("classify", test):
        peer = cost(*PEER, command, path, folder / "forest").seconds
        print(f"{command}: {ours[command]:.1f} s; random forest {peer:.1f} s; ours is {peer / ours[command]:.1f}x")
    print(f"  train on a tenth: {trained[1]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="for detect; 0 leaves it out")
    parser.add_argument("--kdd99", type=Path, help="the file that ghsog.py takes; otherwise train is left out")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    with tempfile.TemporaryDirectory() as folder:
        if options.rows:
            time_detect(Path(folder), options.rows)
        if options.kdd99:
            time_ghsog(Path(folder), options.kdd99)


if __name__ == "__main__":
    main()
