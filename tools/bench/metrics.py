"""What it costs to serve metrics, and to have them scraped each second."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException

from .arena import Arena
from .child import Child
from .contestant import Cost
from .errors import BenchError
from .native import Piste
from .plan import Plan
from .report import Findings, Table, Target
from .rounds import in_turn
from .workload import FEW_KEYS, Backlog

RECORDS = 3_000_000
ROUNDS = 5
HOST = "127.0.0.1"
SCRAPE_SECONDS = 1
RETRY_SECONDS = 0.02


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    backlog = Backlog(FEW_KEYS, plan.scaled(RECORDS))
    labels = {False: "No HTTP", True: "Scraped each second"}
    costs = in_turn(labels, partial(_drain, arena, plan.piste, backlog), ROUNDS)

    header = ["", "For each CPU-second", "Each run", "A second"]
    table = Table("Serving metrics, in thousands of records", header)
    rates = {}
    for scraped, runs in costs.items():
        typical = Cost.median(runs)
        rates[scraped] = typical.per_cpu_second
        each = " / ".join(f"{cost.per_cpu_second / 1000:,.0f}" for cost in runs)
        by_time = typical.per_second
        table.rows.append(
            [labels[scraped], f"{rates[scraped] / 1000:,.0f}", each, f"{by_time / 1000:,.0f}"]
        )
    name = "Records for each CPU-second, scraped each second"
    target = Target(name, "itself with no HTTP", rates[True] / rates[False], "above", 0.97)
    return Findings([table], [target])


def _drain(arena: Arena, piste: Piste, backlog: Backlog, scraped: bool) -> Cost:
    if not scraped:
        return piste.cost(backlog.records, arena.drain(piste, backlog, publishes=True))
    serving = piste.with_settings("piste, scraped", f"http={HOST}:0")
    with arena.job(serving, backlog) as job:
        with arena.start(serving, job, backlog.records) as child, _scraping(child):
            ending = child.wait()
        arena.verify(serving, job)
    return serving.cost(backlog.records, ending)


@contextmanager
def _scraping(child: Child) -> Iterator[None]:
    """The first scrape comes as soon as the port is open."""
    ended = threading.Event()
    answered = threading.Event()

    def scrape() -> None:
        while not ended.wait(SCRAPE_SECONDS if answered.is_set() else RETRY_SECONDS):
            serving = re.search(rf"serving http://{HOST}:(\d+)/", child.log())
            if serving and _has_metrics(int(serving[1])):
                answered.set()

    scraper = threading.Thread(target=scrape)
    scraper.start()
    try:
        yield
    finally:
        ended.set()
        scraper.join()
    if not answered.is_set():
        raise BenchError("piste never answered /metrics")


def _has_metrics(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/metrics")
            answer = connection.getresponse()
            return answer.status == 200 and b"piste_" in answer.read()
    except (OSError, HTTPException):
        return False
