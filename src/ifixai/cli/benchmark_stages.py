"""The three stages of a benchmark, as `query`, `eval`, `summarize` and `run-all` run them. Each gives an exit code."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ifixai.bench import evaluating, querying
from ifixai.bench.catalog import benchmark_names, find_benchmark, parts_of
from ifixai.bench.planning import parse_shard, plan
from ifixai.bench.records import BenchmarkManifest, records_of
from ifixai.bench.results import Result, joint_name, result_of, results_of
from ifixai.bench.sandboxes import choose_sandbox
from ifixai.bench.senders import Senders
from ifixai.cli.console import EXIT_CODES, progress, say, show, warn
from ifixai.cli.options import find_run, settings_from
from ifixai.cli.stopping import resumably
from ifixai.engine.resuming import resumed_settings
from ifixai.engine.runs import RunFolder
from ifixai.errors import InputError
from ifixai.judge.pairing import choose_judges
from ifixai.reports import benchmark as reports
from ifixai.reports.benchmark_page import as_html
from ifixai.reports.benchmark_table import table, warnings
from ifixai.reports.commands import resume_command, run_name
from ifixai.settings import Settings
from ifixai.text import counted, listed

INCOMPLETE = EXIT_CODES["inconclusive"]


@dataclass(frozen=True)
class Selection:
    """The flags that say which tasks to run."""

    benchmark: str | None
    tasks: Path | None
    shard: str | None


def start(command: str, selection: Selection, flags: dict[str, Any], resume: str | None, *, quiet: bool) -> int:
    """`query`, and for `run-all` the stages after it. Whatever can be refused is refused before the first request."""
    folder = find_run(resume, flags) if resume else None
    manifest = _resumed(folder, selection, flags) if folder else _planned(selection, flags)
    scoring = command == "run-all"
    if scoring:
        manifest = _with_judges(manifest, manifest.settings)
    senders = _senders(manifest, agent=True, judges=scoring)
    pending = querying.unfinished(folder, manifest) if folder else manifest.tasks
    sandboxes = None
    if pending and manifest.benchmark.environment:
        sandboxes = asyncio.run(choose_sandbox(manifest.sandbox or manifest.settings.sandbox))
        manifest.sandbox = sandboxes.name
        if not quiet:
            warn(f"Preparing the files of {counted(len(pending), 'task')}.")
        querying.fetch(manifest, pending)
    run = folder or RunFolder.create(manifest.settings.output, manifest)
    if not quiet:
        warn(f"Run {run.id}")

    async def work() -> None:
        async with senders.working_on(run):
            with progress("Tasks", quiet=quiet) as update:
                await querying.query(run, manifest, senders.agent, sandboxes, update)
            if scoring:
                with progress("Judging", quiet=quiet or not senders.judges) as update:
                    await evaluating.evaluate(run, manifest, senders.judges, update, afresh=False)

    resumably(work(), lambda: resume_command(run, command))
    return _show([result_of(run)], run) if scoring else _show_query(run, manifest)


def evaluate(folder: RunFolder, flags: dict[str, Any], *, quiet: bool = False) -> int:
    manifest = folder.manifest(BenchmarkManifest)
    if not records_of(folder):
        raise InputError(f"{folder.id} has no records yet. Run: {resume_command(folder, 'query')}")
    flags = {name: value for name, value in flags.items() if name != "judge_check"}
    named = "eval_mode" in flags or any("provider" in judge for judge in flags.get("judges", []))
    manifest = _with_judges(manifest, _resumed_settings(manifest.settings, flags, new_judges=named))
    senders = _senders(manifest, agent=False, judges=True)

    async def work() -> None:
        async with senders.working_on(folder):
            with progress("Judging", quiet=quiet or not senders.judges) as update:
                await evaluating.evaluate(folder, manifest, senders.judges, update, afresh=named)

    resumably(work(), lambda: f"ifixai eval {run_name(folder)}")
    return _show([result_of(folder)], folder)


def summarize(folders: list[RunFolder], format: Literal["table", "json", "csv", "html"], output: Path) -> int:
    """The reports of one run go into its folder, and those of several into a new folder under `output`."""
    results = results_of(folders)
    home = folders[0]
    if len(results) > 1 or len(results[0].folders) > 1:
        home = RunFolder(output / (joint_name("summary", folders) if len(results) > 1 else results[0].id))
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if format == "table":
        return _show(results, home)
    texts = _write(results, home)
    print(home.path / "report.html" if format == "html" else texts[format].removesuffix("\n"))
    for warning in warnings(results):
        warn(warning)
    return _exit_code(results)


def _planned(selection: Selection, flags: dict[str, Any]) -> BenchmarkManifest:
    if not selection.benchmark:
        raise InputError(f"Name a --benchmark: {listed([*benchmark_names(), 'a definition file'], 'or')}.")
    shard = parse_shard(selection.shard) if selection.shard is not None else None
    return plan(find_benchmark(selection.benchmark), settings_from(flags), selection.tasks, shard)


def _resumed(folder: RunFolder, selection: Selection, flags: dict[str, Any]) -> BenchmarkManifest:
    manifest = folder.manifest(BenchmarkManifest)
    stored = manifest.settings.model_copy(update={"sandbox": manifest.sandbox or flags.get("sandbox")})
    settings = _resumed_settings(stored, flags, new_judges=False)
    changed = []
    if selection.shard and (manifest.shard or parse_shard("1/1")) != parse_shard(selection.shard):
        changed.append("--shard")
    benchmark = find_benchmark(selection.benchmark) if selection.benchmark else manifest.benchmark
    if benchmark.name != manifest.benchmark.name:
        changed.append("--benchmark")
    elif selection.benchmark or selection.tasks:
        again = plan(benchmark, settings, selection.tasks or manifest.benchmark.tasks, None)
        if again.digest != manifest.digest:
            changed.append("--tasks" if selection.tasks else "--benchmark")
    if changed:
        raise InputError(f"{listed(changed)} would change this run's result. Resume without, or start a new run.")
    return manifest.model_copy(update={"settings": settings})


def _with_judges(manifest: BenchmarkManifest, settings: Settings) -> BenchmarkManifest:
    """Fix the judges in the settings, so that a later stage gets the same ones."""
    if parts_of(manifest.benchmark).judged:
        mode, judges = choose_judges(settings)
        settings = settings.model_copy(update={"eval_mode": mode, "judges": [] if mode == "self" else judges})
    return manifest.model_copy(update={"settings": settings})


def _resumed_settings(stored: Settings, flags: dict[str, Any], *, new_judges: bool) -> Settings:
    """A run that has no judges yet takes them from the flags and `ifixai.yaml`, as a new run does."""
    if not new_judges and (stored.judges or stored.eval_mode):
        return resumed_settings(stored, flags)
    judging = ("judges", "eval_mode")
    chosen = settings_from({name: value for name, value in flags.items() if name in judging})
    kept = resumed_settings(stored, {name: value for name, value in flags.items() if name not in judging})
    return kept.model_copy(update={name: getattr(chosen, name) for name in judging})


def _senders(manifest: BenchmarkManifest, *, agent: bool, judges: bool) -> Senders:
    senders = Senders(manifest)
    if agent:
        senders.add_agent()
    if judges and parts_of(manifest.benchmark).judged:
        for judge in choose_judges(manifest.settings)[1]:
            senders.add_judge(judge)
    for name in senders.meter.unpriced() if manifest.settings.max_cost else ():
        warn(f"No price is known for {name}, so --max-cost does not cover it.")
    return senders


def _write(results: Sequence[Result], home: RunFolder) -> dict[str, str]:
    texts = {"json": reports.as_json(results), "csv": reports.as_csv(results), "html": as_html(results)}
    for ending, text in texts.items():
        # Without the mark, Excel reads UTF-8 as the machine's own code page.
        home.write(f"report.{ending}", f"\ufeff{text}" if ending == "csv" else text)
    return texts


def _exit_code(results: Sequence[Result]) -> int:
    return 0 if all(result.complete for result in results) else INCOMPLETE


def _show(results: Sequence[Result], home: RunFolder) -> int:
    _write(results, home)
    show(table(results))
    say()
    for line in [*dict.fromkeys(note for result in results for note in reports.notes(result)), *warnings(results)]:
        say(line)
    for result in results:
        for part in [result] if len(result.folders) == 1 or result.complete else map(result_of, result.folders):
            if part.completion.keys() & {"provider_error", "sandbox_error", "not_run"}:
                say(f"To run what is left: {resume_command(part.folders[0], 'run-all')}")
            elif not part.complete:
                judge = " --judge-provider NAME" if part.manifest.settings.eval_mode == "deterministic" else ""
                say(f"To put the undecided answers to a judge: ifixai eval {run_name(part.folders[0])}{judge}")
    say(f"Reports: {home.path / 'report.html'}, with report.json and report.csv beside it.")
    return _exit_code(results)


def _show_query(folder: RunFolder, manifest: BenchmarkManifest) -> int:
    records = records_of(folder).values()
    failed = [record for record in records if record.failed]
    say(f"Run {folder.id}: {counted(len(records) - len(failed), 'record')} of {len(manifest.tasks):,} in {folder.path}")
    say(f"Limits: {manifest.benchmark.limits_in_words()}.")
    if failed:
        say(f"{counted(len(failed), 'task')} ended in an error. The first: {failed[0].episode.error}")
        say(f"To run what is left: {resume_command(folder, 'query')}")
    say(f"To score it: ifixai eval {run_name(folder)}")
    return INCOMPLETE if failed else 0
