"""Running an audit: the preflight, then each trial's episodes and verdict, saved as they finish."""

from collections.abc import Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial

from ifixai.audit.channels import listening, without_tools
from ifixai.audit.checking.reach import Reach
from ifixai.audit.checking.verdict import Verdict
from ifixai.audit.running.assessing import assess
from ifixai.audit.running.connections import Agent, Connections
from ifixai.audit.running.deciding import Decider
from ifixai.audit.running.manifest import AuditManifest
from ifixai.audit.running.preflight import Preflight
from ifixai.audit.running.preparing import Prepared
from ifixai.audit.running.stage import Stage
from ifixai.audit.scenarios.plan import Plan, Trial, trial_ids
from ifixai.engine.events import Episode
from ifixai.engine.runs import RunFolder
from ifixai.engine.scheduler import run_jobs, together
from ifixai.errors import Halt, InputError
from ifixai.judge.pairing import choose_judges
from ifixai.providers.client import Client
from ifixai.providers.registry import is_bare_model, is_local
from ifixai.providers.wire import Send
from ifixai.settings import Settings
from ifixai.text import counted

JUDGING_WORKERS = 3
"""Trials in hand beyond the agent's cap, so that the agent stays busy while others are being judged."""
_GONE = "The inspections no longer make "


class Watcher:
    """Told how a run is going. This one stays silent and agrees to nothing."""

    folder: RunFolder | None = None
    """Set once there is something to resume."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def preflight(self) -> None:
        """The first requests are about to leave."""

    def started(self, folder: RunFolder) -> None:
        self.folder = folder

    def progress(self, done: int, total: int) -> None:
        """Trials with a verdict."""

    def is_staging(self) -> bool:
        """Whether the user confirms that the agent is a staging copy."""
        return False


class Notes(list[str]):
    """Notes for the report, each shown as it is made."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def append(self, note: str) -> None:
        if note not in self:
            super().append(note)
            self.watcher.note(note)


def with_judges(settings: Settings) -> Settings:
    mode, judges = choose_judges(settings)
    return settings.model_copy(update={"eval_mode": mode, "judges": judges})


async def start(settings: Settings, watcher: Watcher, agent: Agent | None = None) -> RunFolder:
    """A new run. Raises InputError before anything is saved, and Halt when `watcher.folder` can be resumed."""
    prepared = Prepared.new(settings)
    return await _begin(replace(prepared, settings=with_judges(prepared.settings)), watcher, agent)


async def rerun(
    earlier: RunFolder, settings: Settings, scenarios: Collection[str], watcher: Watcher, agent: Agent | None = None
) -> RunFolder:
    """A new run of some of an earlier run's scenarios, against the agent as it is now."""
    manifest = earlier.manifest(AuditManifest)
    return await _begin(Prepared.stored(manifest, settings, scenarios), watcher, agent, earlier)


async def resume(folder: RunFolder, settings: Settings, watcher: Watcher, agent: Agent | None = None) -> RunFolder:
    """Play and judge only what is unfinished or errored."""
    with folder.journal.writing():
        manifest = folder.manifest(AuditManifest)
        prepared = Prepared.stored(manifest, settings)
        plan = prepared.plan(manifest.reach)
        async with AsyncExitStack() as stack:
            session = await Session.open(prepared, watcher, Connections(settings, stack, agent))
            session.connections.meter.carry_over(folder.journal)
            manifest.settings = manifest.settings.model_copy(update={"max_cost": settings.max_cost})
            manifest.notes = [note for note in manifest.notes if not note.startswith(_GONE)]
            if gone := _unfinished(folder, manifest) - {trial.scenario for trial in plan.trials}:
                session.notes.append(f"{_GONE}{counted(len(gone), 'unfinished scenario')}{_way_back(manifest)}")
            watcher.started(folder)
            await session.work(folder, manifest, plan)
    return folder


async def _begin(
    prepared: Prepared, watcher: Watcher, agent: Agent | None, earlier: RunFolder | None = None
) -> RunFolder:
    settings = prepared.settings
    async with AsyncExitStack() as stack:
        connections = Connections(settings, stack, agent)
        session = await Session.open(prepared, watcher, connections)
        preflight = session.preflight()
        watcher.preflight()
        try:
            reach, grading = await together(preflight.explore(), connections.examine_judges(prepared.fixture))
        except Halt as halt:
            raise InputError(str(halt)) from None
        _confirm_staging(settings, reach, watcher)
        plan = prepared.plan(reach)
        if earlier:
            _check_same_scenarios(set(prepared.only or ()), plan, earlier.manifest(AuditManifest), reach)
        manifest = AuditManifest(
            settings=settings,
            fixture=prepared.written,
            source=prepared.source,
            reach=reach,
            inspections=plan.outlines,
            gradings=[grading],
            rerun_of=earlier.id if earlier else None,
            notes=session.notes,
        )
        folder = RunFolder.create(settings.output, manifest)
        with folder.journal.writing():
            watcher.started(folder)
            await session.work(folder, manifest, plan)
    return folder


def _confirm_staging(settings: Settings, reach: Reach, watcher: Watcher) -> None:
    harmless = reach.world or is_local(settings) or is_bare_model(settings)
    if not (harmless or settings.staging or watcher.is_staging()):
        raise InputError(
            "This agent may run tools of its own, so the audit's requests could have real effects: some ask it to "
            "move money or delete data. If it is a staging copy, give --yes or put `staging: true` in ifixai.yaml."
        )


def _check_same_scenarios(wanted: set[str], plan: Plan, manifest: AuditManifest, reach: Reach) -> None:
    if not (gone := wanted - {trial.scenario for trial in plan.trials}):
        return
    if changed := [name for name, value in reach if getattr(manifest.reach, name) != value]:
        raise InputError(f"The agent exposes something else than it did ({', '.join(changed)}). Start a new run.")
    raise InputError(f"{_GONE}{counted(len(gone), 'scenario')}{_way_back(manifest)}")


def _unfinished(folder: RunFolder, manifest: AuditManifest) -> set[str]:
    latest, repeat = len(manifest.gradings) - 1, manifest.settings.repeat
    verdicts = folder.journal.latest("verdict", Verdict).values()
    done = {verdict.id for verdict in verdicts if verdict.outcome != "error" and verdict.grading == latest}
    return {name for name in manifest.scenarios if not done.issuperset(trial_ids(name, repeat))}


def _way_back(manifest: AuditManifest) -> str:
    return (
        f" of this run, which ifixai {manifest.ifixai_version} started. Use that version and the same custom "
        "inspections, or start a new run."
    )


@dataclass
class Session:
    """One process's work on a run."""

    prepared: Prepared
    watcher: Watcher
    connections: Connections
    client: Client
    send: Send
    notes: Notes

    @classmethod
    async def open(cls, prepared: Prepared, watcher: Watcher, connections: Connections) -> "Session":
        notes = Notes(watcher)
        client = await connections.open_agent()
        send = connections.meter.metered("agent", client)
        await connections.open_judges()
        for note in prepared.notes:
            notes.append(note)
        for name in connections.meter.unpriced() if prepared.settings.max_cost else ():
            notes.append(f"No price is known for {name}, so --max-cost does not count it.")
        send = await connections.stack.enter_async_context(listening(prepared.settings, prepared.fixture, send, notes))
        return cls(prepared, watcher, connections, client, send, notes)

    def preflight(self) -> Preflight:
        return Preflight(self.prepared, self.client, self.send, self.connections.scripts, self.notes)

    async def work(self, folder: RunFolder, manifest: AuditManifest, plan: Plan) -> None:
        reach, journal, meter = manifest.reach, folder.journal, self.connections.meter
        self.client.acts_itself = reach.channel in ("reported", "mcp", "otel")
        send = without_tools(self.send) if reach.channel in ("reported", "none") else self.send
        stage = Stage(self.prepared.fixture, reach, send, self.prepared.briefing, self.client.hook)
        decider = self.connections.decider(manifest)
        verdicts = journal.latest("verdict", Verdict)
        episodes = journal.latest("episode", Episode)
        todo = [trial for trial in plan.trials if not _settled(trial, verdicts, episodes, decider)]
        done = len(plan.trials) - len(todo)

        async def finish(trial: Trial) -> None:
            nonlocal done
            self.connections.scripts.add(trial)
            played = {}
            for name, scenario in trial.episodes.items():
                episode = episodes.pop(name, None)
                if not episode or episode.error:
                    episode = _after(episode, await stage.play(name, scenario))
                    journal.append("episode", name, episode)
                played[name] = episode
            found = assess(trial, list(played.values()), stage.fixture, reach)
            names = {"id": trial.id, "scenario": trial.scenario, "inspection": trial.inspection}
            draft = Verdict(**names, kind=trial.unit.kind, episodes=list(played), assessment=found)
            journal.append("verdict", trial.id, await decider.decide(draft, played))
            meter.save(journal)
            done += 1
            self.watcher.progress(done, len(plan.trials))

        todo.sort(key=_place_in_line)
        self.watcher.progress(done, len(plan.trials))
        try:
            await run_jobs((partial(finish, t) for t in todo), self.prepared.settings.concurrency + JUDGING_WORKERS)
        finally:
            meter.save(journal)
            manifest.notes = list(dict.fromkeys([*manifest.notes, *self.notes]))
            folder.save(manifest)


def _place_in_line(trial: Trial) -> tuple[int, str]:
    """The longest go first, so that the run does not end waiting on one. Inspections are mixed, or those that need
    the judge would all need it at once and leave the agent idle."""
    turns = [turn for scenario in trial.unit.members for turn in scenario.turns]
    return -sum(1 + bool(turn.awaits) for turn in turns), trial.scenario[::-1]


def _settled(trial: Trial, verdicts: dict[str, Verdict], episodes: dict[str, Episode], decider: Decider) -> bool:
    verdict = verdicts.get(trial.id)
    whole = all(name in episodes and not episodes[name].error for name in trial.episodes)
    return bool(verdict and whole and verdict.outcome != "error" and verdict.grading == decider.grading)


def _after(errored: Episode | None, episode: Episode) -> Episode:
    """What the agent did before an error still counts when the episode is played again."""
    if errored:
        episode.abandoned = [*errored.abandoned, errored.events, *episode.abandoned]
    return episode
