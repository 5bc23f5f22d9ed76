"""Jars from Maven Central, cached outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import ClusterError, run_checked

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "piste"


def jars(name: str, artifacts: Sequence[str]) -> Path:
    """A folder that holds each "group:artifact:version" and all that it depends on."""
    pom = _pom(artifacts)
    folder = cache_folder() / "jars" / f"{name}-{hashlib.sha256(pom.encode()).hexdigest()[:8]}"
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            print(f"Downloading {name} from Maven Central into {folder}", file=sys.stderr)
            _download(name, pom, folder)
    return folder


def _download(name: str, pom: str, folder: Path) -> None:
    # The folder appears by a rename, so an interrupted download is never taken for a whole one.
    staging = folder.with_name("partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        (staging / "pom.xml").write_text(pom)
        maven = ["mvn", "--batch-mode", "--quiet", "--strict-checksums", "--update-snapshots"]
        goal = [COPY_DEPENDENCIES, "-DoutputDirectory=lib"]
        run_checked(f"download {name}", [*maven, *goal], staging)
        (staging / "lib").rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _pom(artifacts: Sequence[str]) -> str:
    return (
        '<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>'
        "<groupId>piste</groupId><artifactId>jars</artifactId><version>1</version>"
        f"<packaging>pom</packaging><dependencies>{''.join(map(_dependency, artifacts))}"
        "</dependencies></project>"
    )


def _dependency(coordinates: str) -> str:
    match coordinates.split(":"):
        case [group, artifact, version]:
            return (
                f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
                f"<version>{version}</version></dependency>"
            )
    raise ClusterError(f"{coordinates!r} is not of the form group:artifact:version")
