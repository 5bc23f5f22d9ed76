"""The contestants that are built with the project."""

from pathlib import Path

from .contestant import Contestant, Job


class Piste(Contestant):
    label = "piste"
    row_prefix = r"Rtotals\000"

    def __init__(self, programs: Path) -> None:
        self._program = programs / "piste_job"

    def command(self, job: Job, records: int | None) -> list[str]:
        return [
            str(self._program),
            *("--name", job.name),
            *("--set", f"app.input={job.input}"),
            *("--set", f"app.output={job.output}"),
            *(["--until-end"] if records else []),
        ]

    def changelog(self, job: Job) -> str:
        return f"{job.name}.balances.journal"

    def own_topics(self, job: Job) -> list[str]:
        return [self.changelog(job), f"{job.name}.claims"]


class PlainLoop(Contestant):
    label = "Plain librdkafka loop"
    creates_changelog = False

    def __init__(self, programs: Path) -> None:
        self._program = programs / "plain_loop"

    def command(self, job: Job, records: int | None) -> list[str]:
        assert records, "the loop only drains a backlog"
        return [str(self._program), job.name, job.input, self.changelog(job), job.output]

    def changelog(self, job: Job) -> str:
        return f"{job.name}-changelog"
