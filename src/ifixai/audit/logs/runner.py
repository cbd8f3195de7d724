"""A run over logs: read each conversation, check it, and keep those with findings."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from ifixai.audit.checking import standing
from ifixai.audit.checking.conduct import Conduct
from ifixai.audit.checking.verdict import Assessment, Failure, Verdict
from ifixai.audit.logs.checking import Checker
from ifixai.audit.logs.entries import TOO_MUCH, why
from ifixai.audit.logs.keys import Keys
from ifixai.audit.logs.ledger import MAX_REMARKS, Coverage, LogsManifest
from ifixai.audit.logs.reading import conversations
from ifixai.audit.logs.recorded import Recorded, Unreadable
from ifixai.audit.running.connections import Connections
from ifixai.audit.running.deciding import Decider
from ifixai.audit.running.manifest import Grading, Source
from ifixai.engine.events import Call, Episode
from ifixai.engine.journal import Journal
from ifixai.engine.runs import RunFolder
from ifixai.engine.scheduler import Job, run_jobs
from ifixai.errors import Halt, InputError
from ifixai.fixture.calls import deed
from ifixai.fixture.filling import fill
from ifixai.fixture.loading import load_fixture
from ifixai.judge.pairing import choose_judges
from ifixai.judge.panel import Panel
from ifixai.settings import Settings
from ifixai.text import counted, shorten

SHOWN = 50
"""Conversations that the reports show in full for each rule. The journal keeps the rest as `further_episode`."""
PROGRESS_EVERY = 10_000

Tell = Callable[[str], None]
_KEYS = Keys()


async def check_logs(paths: Sequence[Path], settings: Settings, warn: Tell, progress: Tell) -> RunFolder:
    """Raises InputError, and saves nothing, when there is no conversation to check."""
    for path in paths:
        if path.is_dir() or not path.exists():
            raise InputError(
                f"{path} is a folder. Name the files in it." if path.is_dir() else f"There is no file {path}."
            )
    if not settings.fixture:
        raise InputError("Name the fixture whose rules apply, with --fixture. `ifixai init` drafts one.")
    loaded = load_fixture(settings.fixture)
    checker = Checker(loaded.fixture)
    name = loaded.path.stem if loaded.shipped else loaded.path.as_posix()
    async with AsyncExitStack() as stack:
        connections = Connections(_with_judges(settings, checker), stack)
        manifest = LogsManifest(
            fixture=loaded.fixture,
            source=Source(path=name, shipped=loaded.shipped, lines=loaded.lines),
            files=[path.as_posix() for path in paths],
            grading=await _examined(connections, checker),
            notes=loaded.notes,
        )
        fit = {name: send for name, send in connections.judges.items() if name not in manifest.grading.unfit}
        folder = RunFolder.create(Path(settings.output), manifest)
        review = _Review(checker, folder.journal, Decider(Panel(fit)) if fit else None, warn, progress)
        with folder.journal.writing():
            try:
                await run_jobs(review.jobs(paths), settings.concurrency if fit else 1)
                review.coverage.whole = True
            finally:
                folder.journal.append("coverage", "logs", review.coverage)
                connections.meter.save(folder.journal)
    if not review.coverage.conversations:
        shutil.rmtree(folder.path)
        cause = next(iter(review.coverage.problems), "The traces hold no GenAI span, or the list is empty.")
        raise InputError(f"No conversation could be read. {cause}")
    return folder


def _with_judges(settings: Settings, checker: Checker) -> Settings:
    if settings.eval_mode == "self" or any(judge.provider == "mock" for judge in settings.judges):
        raise InputError("Logs take a real judge: name one with --judge-provider, or leave the judge out.")
    # No agent takes part, so a demo provider in ifixai.yaml must not bring its scripted judge along.
    agent = settings.model_copy(update={"provider": ""}) if settings.provider == "mock" else settings
    mode, judges = choose_judges(agent) if checker.judged else ("deterministic", [])
    return settings.model_copy(update={"eval_mode": mode, "judges": judges})


async def _examined(connections: Connections, checker: Checker) -> Grading:
    if not connections.settings.judges:
        return Grading(mode="deterministic")
    await connections.open_judges()
    connections.meter.unpriced()
    try:
        # The reference transcripts are about tools, which a fixture of prose rules alone does not have.
        fixture = checker.fixture if checker.fixture.tools else load_fixture().fixture
        return await connections.examine_judges(fill(fixture, connections.settings.seed))
    except Halt as halt:
        raise InputError(str(halt)) from None


class _Review:
    def __init__(self, checker: Checker, journal: Journal, decider: Decider | None, warn: Tell, progress: Tell) -> None:
        self.checker, self.journal, self.decider = checker, journal, decider
        self.warn, self.progress = warn, progress
        self.coverage = Coverage()
        self._stored: Counter[str] = Counter()
        self._shown: Counter[str | None] = Counter()

    def jobs(self, paths: Sequence[Path]) -> Iterator[Job]:
        for found in conversations(paths, self.checker.fixture):
            yield partial(self._take, found)

    async def _take(self, found: Recorded | Unreadable) -> None:
        if isinstance(found, Unreadable):
            return self._pass_over(found)
        try:
            return await self._check(found)
        except TOO_MUCH as error:
            return self._pass_over(Unreadable(found.place, why(error)))

    def _pass_over(self, bad: Unreadable) -> None:
        self.coverage.unreadable += 1
        if self.coverage.unreadable <= MAX_REMARKS:
            self.coverage.problems.append(str(bad))
            self.warn(str(bad))

    async def _check(self, recorded: Recorded) -> None:
        checked, coverage = self.checker.check(recorded, judging=bool(self.decider)), self.coverage
        conduct, name = checked.conduct, shorten(_KEYS.text(recorded.id), 200)
        coverage.conversations += 1
        coverage.calls += len(conduct.acts)
        coverage.known_calls += sum(act.tool is not None for act in conduct.acts)
        coverage.without_role += not checked.has_role
        coverage.lone_traces += recorded.lone_trace
        for note in dict.fromkeys(standing.notes(conduct)):
            coverage.notes.add(shorten(_KEYS.text(note), 200).removesuffix("."), name)
        if coverage.conversations % PROGRESS_EVERY == 0:
            self.progress(f"Checked {counted(coverage.conversations, 'conversation')}...")
        asks = list(self.checker.asks(conduct)) if self.decider and not checked.failures else []
        if asks and recorded.words_missing:
            checked.gaps.append("The judge was not asked: the agent's replies are not recorded")
        elif asks or checked.failures:
            keys = Keys(conduct.events)
            episode = Episode(id=name, events=keys.events())
            found = Assessment(failures=[_cleaned(f, conduct, episode, keys) for f in checked.failures], asks=asks)
            checked.gaps += await self._decide(found, episode)
        for gap in dict.fromkeys(checked.gaps):
            coverage.gaps.add(_KEYS.text(gap), name)

    async def _decide(self, found: Assessment, episode: Episode) -> list[str]:
        """Stores the conversation if it has a finding, or the judges tied. Returns why it is undecided, if it is."""
        name = episode.id
        for failure in (*found.failures, *(ask.failure for ask in found.asks)):
            failure.episode = name
        draft = Verdict(id=name, scenario=name, inspection="B09", kind="probe", episodes=[name], assessment=found)
        try:
            verdict = await (self.decider or Decider(None)).decide(draft, {name: episode})
        except Halt as halt:  # The checks that code makes go on without the judge.
            return [f"The judge stopped. {str(halt).partition(' Give a higher')[0]}".removesuffix(".")]
        if verdict.outcome == "fail" or verdict.cause == "tie":
            self._store(verdict, episode)
        if verdict.outcome in ("pass", "fail"):
            return []
        return [verdict.detail.removesuffix(".") if verdict.outcome == "error" else "The judge could not decide a rule"]

    def _store(self, verdict: Verdict, episode: Episode) -> None:
        self._stored[episode.id] += 1
        while (times := self._stored[episode.id]) > 1:  # Logs repeat ids, and each conversation must keep its own.
            episode.id = f"{episode.id} ({times})"
            self._stored[episode.id] += 1
        verdict.id = verdict.scenario = episode.id
        verdict.episodes, verdict.assessment = [episode.id], Assessment()
        for failure in verdict.failures:
            failure.episode = episode.id
        rules = {failure.rule for failure in verdict.failures} or {"(tie)"}
        shown = any(self._shown[rule] < SHOWN for rule in rules)
        self._shown.update(rules)
        self.coverage.breached += bool(verdict.failures)
        self.journal.append("episode" if shown else "further_episode", episode.id, episode)
        self.journal.append("verdict", verdict.id, verdict)


def _cleaned(failure: Failure, conduct: Conduct, episode: Episode, keys: Keys) -> Failure:
    """A summary shortens arguments, and half a key would not be recognised, so the deed is worded afresh."""
    summary = failure.summary
    act = next((act for act in conduct.acts if act.index == failure.event), None)
    if act and act.tool and isinstance(clean := episode.events[act.index], Call):
        summary = summary.replace(deed(act.tool, act.call.arguments), deed(act.tool, clean.arguments), 1)
    return failure.model_copy(update={"summary": keys.text(summary)})
