"""Building the project from `piste new` against an installed piste, beside the plain loop."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .arena import Arena, progress
from .errors import BenchError
from .plan import Plan
from .report import Findings, Table, Target
from .rounds import in_turn

TOOLS = Path(__file__).parents[1]
APP = "Compile the app's `main.cc`"
LOOP = "Compile the plain loop's one file"
# The first is what a project has by default.
BUILD_TYPES = {"": "Not optimised", "Release": "Release"}
# Targets of the starter project, each after those that it needs.
STEPS = {
    "Compile the messages": "messages",
    APP: "CMakeFiles/service.dir/main.cc.o",
    "Link the app": "service",
    "Compile its test": "CMakeFiles/service_test.dir/balances_test.cc.o",
    "Link the test": "service_test",
}
LOOP_OBJECT = "CMakeFiles/loop.dir/plain_loop.cc.o"
LOOP_TARGET = f"""
add_library(loop OBJECT plain_loop.cc)
target_include_directories(loop PRIVATE . "{TOOLS}" "{TOOLS}/bench")
target_link_libraries(loop PRIVATE piste::piste)
"""
LOOP_PROTOS = ["../examples/balances/payments.proto", "bench/customers.proto", "load/baskets.proto"]


def measure(_: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    with tempfile.TemporaryDirectory() as scratch:
        project = _make_project(plan.piste.programs.resolve().parent, Path(scratch))
        builds = in_turn(BUILD_TYPES, lambda kind: _build(project, kind))
    times = {
        BUILD_TYPES[kind]: {step: statistics.median(run[step] for run in runs) for step in runs[0]}
        for kind, runs in builds.items()
    }
    table = Table("Building a user's app, in seconds", ["", *times])
    for step in (*STEPS, LOOP):
        table.rows.append([step, *(f"{seconds[step]:.2f}" for seconds in times.values())])
    targets = [
        Target(f"Time to compile an app: {title}", "the plain loop", s[APP] / s[LOOP], "below", 1)
        for title, s in times.items()
    ]
    return Findings([table], targets)


def _make_project(build: Path, scratch: Path) -> Path:
    _run(scratch, "cmake", "--install", build, "--prefix", scratch / "installed")
    _run(scratch, scratch / "installed/bin/piste", "new", "shop")
    project = scratch / "shop"
    (project / "plain_loop.cc").symlink_to(TOOLS / "bench/plain_loop.cc")
    with (project / "CMakeLists.txt").open("a") as rules:
        rules.write(LOOP_TARGET)
    for proto in (TOOLS / name for name in LOOP_PROTOS):
        _run(proto.parent, "protoc", f"--cpp_out={project}", proto.name)
    return project


def _build(project: Path, build_type: str) -> dict[str, float]:
    folder = project / f"build{build_type}"
    options = (f"-DCMAKE_BUILD_TYPE={build_type}", f"-DCMAKE_PREFIX_PATH={project}/../installed")
    _run(project, "cmake", "-B", folder, "-G", "Ninja", *options)
    times = {}
    for step, target in {**STEPS, LOOP: LOOP_OBJECT}.items():
        start = time.monotonic()
        _run(folder, "ninja", target)
        times[step] = time.monotonic() - start
        progress(f"{step}, {BUILD_TYPES[build_type]}: {times[step]:.2f} s")
    _run(folder, "ctest", "--no-tests=error")
    _run(folder, "bin/shop", "--version")
    shutil.rmtree(folder)
    return times


def _run(folder: Path, *command: object) -> None:
    # A compiler's cache would be timed in its place.
    variables = {**os.environ, "CCACHE_DISABLE": "1"}
    words = list(map(str, command))
    ended = subprocess.run(
        words, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    if ended.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{ended.stdout}{ended.stderr}")
