"""The demo's steps, with their narration."""

import time
from pathlib import Path

from cluster import Cluster

from .bank import INPUT, OUTPUT, Bank
from .program import Program, RunError

PARTITIONS = 4
VICTIM_PARTITION = 2
ACCOUNTS = 10_000
PAYMENTS = 300_000
PAYMENTS_PER_SECOND = 20_000
OUTPUTS_BEFORE_KILL = 10_000


def tell(binaries: Path) -> None:
    _step("Starting Kafka and ZooKeeper")
    with Cluster.temporary() as cluster, Bank(binaries, cluster) as bank:
        _detail(f"Kafka is on {cluster.brokers}, ZooKeeper on {cluster.zookeeper}")
        bank.run_payments("create", INPUT, OUTPUT, "--partitions", PARTITIONS)
        owners = _start_owners(bank)
        successor = _start_successor(bank)
        load = _start_load(bank)
        _kill_and_take_over(owners[VICTIM_PARTITION], successor, load)
        owners[VICTIM_PARTITION] = successor
        _check_totals(bank, load)
        _stop(owners)
    _step("Done: an owner was killed, and every payment was counted exactly once")


def _start_owners(bank: Bank) -> list[Program]:
    _step(f"Starting one `balances` process for each of {PARTITIONS} partitions")
    owners = [bank.start_balances(f"owner {n}", "--partition", n) for n in range(PARTITIONS)]
    for partition, owner in enumerate(owners):
        _echo(owner, f"balances/{partition}: running")
    return owners


def _start_successor(bank: Bank) -> Program:
    _step(f"Starting a second process for partition {VICTIM_PARTITION}, which keeps a warm copy")
    successor = bank.start_balances("successor", "--partition", VICTIM_PARTITION)
    _echo(successor, f"balances/{VICTIM_PARTITION}: warm standby")
    return successor


def _start_load(bank: Bank) -> Program:
    _step(
        f"Sending {PAYMENTS:,} payments to {ACCOUNTS:,} accounts, {PAYMENTS_PER_SECOND:,} a second"
    )
    load = bank.start_payments(
        "send", INPUT, "--count", PAYMENTS, "--keys", ACCOUNTS, "--rate", PAYMENTS_PER_SECOND
    )
    bank.run_payments(
        "await", OUTPUT, "--count", OUTPUTS_BEFORE_KILL, "--partition", VICTIM_PARTITION
    )
    _detail(f"partition {VICTIM_PARTITION} has committed {OUTPUTS_BEFORE_KILL:,} balances so far")
    return load


def _kill_and_take_over(victim: Program, successor: Program, load: Program) -> None:
    running = f"balances/{VICTIM_PARTITION}: running"
    if not victim.running():
        raise victim.failure("ended before it could be killed")
    if successor.find_line(running):
        raise successor.failure("took the partition from a live owner")
    if not load.running():
        load.wait_for_success()
        raise RunError("the load ended before the kill, which would have hit an idle owner")

    _step(f"Killing {victim.name} (pid {victim.pid}) with SIGKILL, in the middle of its work")
    killed_at = time.monotonic()
    victim.kill()
    _detail("its watcher ends its ZooKeeper session at once, so nobody waits for the 6 s timeout")
    _echo(successor, running)
    _detail(f"the takeover took {(time.monotonic() - killed_at) * 1000:.0f} ms")


def _check_totals(bank: Bank, load: Program) -> None:
    _step("Letting the load finish, then checking every balance against the payments")
    load.wait_for_success()
    for line in bank.run_payments("check", INPUT, OUTPUT):
        _detail(line)


def _stop(owners: list[Program]) -> None:
    _step("Stopping the processes with SIGTERM")
    for owner in owners:
        if not owner.running():
            raise owner.failure("ended before it was asked to")
        owner.terminate()
    for partition, owner in enumerate(owners):
        owner.wait_for_success()
        _echo(owner, f"balances/{partition}: released")


def _step(text: str) -> None:
    print(f"\n==> {text}", flush=True)


def _detail(text: str) -> None:
    print(f"    {text}", flush=True)


def _echo(program: Program, text: str) -> None:
    _detail(f"{program.name:<9} | {program.wait_for_line(text)}")
