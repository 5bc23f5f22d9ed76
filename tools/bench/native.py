"""The contestants that are built with the project."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .contestant import Contestant, Job


class Piste(Contestant):
    row_prefix = r"Rtotals\000"
    keeps_state_on_disk = True
    program = "piste_job"
    processor = "balances"

    def __init__(self, programs: Path, label: str = "piste", settings: Sequence[str] = ()) -> None:
        self.label = label
        self.programs = programs
        self._settings = settings

    def with_settings(self, label: str, *settings: str) -> "Piste":
        return Piste(self.programs, label, [*self._settings, *settings])

    def command(self, job: Job, records: int | None) -> list[str]:
        return [
            str(self.programs / self.program),
            *("--name", job.name),
            *("--set", f"app.input={job.input}"),
            *("--set", f"app.output={job.output}"),
            *(f"--set={setting}" for setting in self._settings),
            *(["--until-end"] if records else []),
        ]

    def environment(self, job: Job) -> Mapping[str, str]:
        return {"PISTE_STATE_DIR": str(job.folder)}

    def changelog(self, job: Job) -> str:
        return f"{job.name}.{self.processor}.journal"

    def own_topics(self, job: Job) -> list[str]:
        return [self.changelog(job), f"{job.name}.claims", f"{job.name}.fleet"]


class PlainLoop(Contestant):
    label = "Plain librdkafka loop"
    creates_changelog = False

    def __init__(
        self, programs: Path, variant: Sequence[str] = (), program: str = "plain_loop"
    ) -> None:
        self._programs = programs
        self._variant = variant
        self._program = program

    def varied(self, *variant: str) -> "PlainLoop":
        return PlainLoop(self._programs, variant)

    def in_format(self, kind: str) -> "PlainLoop":
        return PlainLoop(self._programs, [kind], "format_loop")

    def command(self, job: Job, records: int | None) -> list[str]:
        assert records, "the loop only drains a backlog"
        topics = (job.input, self.changelog(job), job.output)
        return [str(self._programs / self._program), job.name, *topics, *self._variant]

    def changelog(self, job: Job) -> str:
        return f"{job.name}-changelog"
