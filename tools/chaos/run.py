"""A whole run: the servers, the load, the faults and the verdict."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from cluster import Cluster, Options
from demo.bank import Bank
from demo.program import Program

from .campaign import Campaign
from .network import Network
from .roster import PROCESSES, ROSTERS, Roster
from .schedule import Fault
from .system import System
from .tally import Tally
from .team import Team
from .waiting import DEADLINE_SECONDS

SERVERS = Options(brokers=3, zookeepers=3, relayed=True)
PAYMENTS_PER_SECOND = 100


def run(binaries: Path, schedule: Sequence[Fault], seed: int, ownership: str) -> None:
    started = time.monotonic()
    tally = Tally(len(schedule))
    print(f"Starting {SERVERS.brokers} brokers and {SERVERS.zookeepers} ZooKeepers", flush=True)
    with (
        Cluster.temporary(SERVERS) as cluster,
        closing(Network(cluster, PROCESSES)) as network,
        Bank(binaries, cluster) as bank,
        _logs_kept_on_failure(cluster, bank, tally),
    ):
        loads = [_start_load(bank, roster, len(schedule), seed) for roster in ROSTERS]
        print(f"Starting {len(ROSTERS)} apps, with ownership={ownership}", flush=True)
        system = System(cluster, bank, network, ownership)
        Campaign(system, schedule, tally).carry_out(loads)
        for load in loads:
            load.terminate()
            load.wait_for_success()
        tally.print_summary(system.outputs)
        for roster in ROSTERS:
            _check_and_stop(bank, roster, system.teams[roster.name])
    print(f"Passed: {tally.hits()} faults in {time.monotonic() - started:.0f} s, with seed {seed}")


def _start_load(bank: Bank, roster: Roster, faults: int, seed: int) -> Program:
    bank.run_payments("create", roster.input, roster.output, "--partitions", roster.partitions)
    send = (roster.input, "--keys", roster.accounts, "--seed", seed)
    bank.run_payments("send", *send, "--count", roster.accounts, "--in-turn")
    # The rows are made past the relays, which are slow.
    bank.start_balances(
        f"{roster.name} opening", *roster.flags, "--until-end", "--set=cache=off"
    ).wait_for_success()
    # More than the run can use: it is stopped after the last fault.
    payments = PAYMENTS_PER_SECOND * DEADLINE_SECONDS * (faults + 2)
    return bank.start_payments("send", *send, "--count", payments, "--rate", PAYMENTS_PER_SECOND)


def _check_and_stop(bank: Bank, roster: Roster, team: Team) -> None:
    bank.run_payments("check", roster.input, roster.output)
    for member in team.members:
        member.terminate()
    for member in team.members:
        member.require_orderly_end()
    # Again, now that nothing can add an output behind the check's back.
    print(f"{roster.name}:", *bank.run_payments("check", roster.input, roster.output))


@contextmanager
def _logs_kept_on_failure(cluster: Cluster, bank: Bank, tally: Tally) -> Iterator[None]:
    try:
        yield
    except BaseException:
        folder = Path(tempfile.mkdtemp(prefix="piste-chaos-"))
        (folder / "faults.log").write_text("".join(f"{line}\n" for line in tally.history))
        for program in bank.programs:
            with (folder / f"{program.name.strip('`').replace(' ', '-')}.log").open("a") as log:
                print(f"Process {program.pid}", *program.lines(), sep="\n", file=log)
        for server in cluster.servers:
            shutil.copy(server.log, folder / f"{server.name}.log")
        print(f"The logs are kept in {folder}", file=sys.stderr)
        raise
