"""Apache Kafka's jars, fetched once from Maven Central into the user's cache."""

import hashlib
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jgo.maven import MavenContext
from platformdirs import user_cache_path

from driftline.errors import DriftlineError

log = logging.getLogger(__name__)


class Jar(NamedTuple):
    coordinates: str  # group:artifact:version
    sha256: str

    def path_in(self, cache: Path) -> Path:
        _, artifact, version = self.coordinates.split(":")
        return cache / f"{artifact}-{version}.jar"

    def matches(self, path: Path) -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


def kafka_jars() -> list[Path]:
    """The broker's class path."""
    lines = files(__package__).joinpath("jars.txt").read_text().splitlines()
    jars = [Jar(*line.split()) for line in lines if not line.startswith("#")]
    return fetch(jars, user_cache_path("driftline") / "jars")


def fetch(jars: list[Jar], cache: Path, repository: str | None = None) -> list[Path]:
    """Download the jars that `cache` lacks or holds damaged. The default repository is Maven Central."""
    if missing := [jar for jar in jars if not jar.matches(jar.path_in(cache))]:
        log.info("Fetching Apache Kafka (%d jars) into %s. This happens once.", len(missing), cache)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(prefix="partial-", dir=cache)
        except OSError as error:
            raise DriftlineError(f"Cannot keep Kafka's jars in {cache}: {error.strerror}.") from error
        with scratch, ThreadPoolExecutor(max_workers=8) as pool:
            maven = MavenContext(
                repo_cache=Path(scratch.name), remote_repos={"mirror": repository} if repository else None
            )
            list(pool.map(lambda jar: _download(jar, maven, cache), missing))
    return [jar.path_in(cache) for jar in jars]


def _download(jar: Jar, maven: MavenContext, cache: Path) -> None:
    try:
        download = maven.create_dependency(jar.coordinates).artifact.resolve()
    except (OSError, RuntimeError) as error:  # jgo raises the second for any HTTP status but 200.
        raise DriftlineError(
            f"Cannot download {jar.coordinates} from Maven Central ({type(error).__name__}). "
            f"The local broker needs the network once, to fill {cache}."
        ) from error
    if not jar.matches(download):
        raise DriftlineError(f"The download of {jar.coordinates} has the wrong checksum, and was discarded. Try again.")
    # The rename is atomic, so neither an interruption nor a second process can leave half a jar.
    download.replace(jar.path_in(cache))
