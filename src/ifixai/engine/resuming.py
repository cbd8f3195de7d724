"""The settings of a resumed run: what was stored, with the keys given anew."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ifixai.config import load_settings
from ifixai.errors import InputError
from ifixai.providers.secrecy import MASK
from ifixai.providers.target import Target
from ifixai.settings import Settings
from ifixai.text import counted, listed

_KEYS = {"api_key", "api_key_env", "extra_headers"}
_FREE = _KEYS | {"concurrency", "timeout", "max_cost", "output", "telemetry", "staging", "mcp_port", "otel_port"}
_FLAGS = {"tests": "test", "categories": "category", "judge_check": "no-judge-check"}


def resumed_settings(stored: Settings, flags: Mapping[str, Any]) -> Settings:
    """Flags that would change the result are refused by name. Repeating what was stored is fine."""
    agent = {name: value for name, value in flags.items() if name != "judges"}
    judges: Sequence[Mapping[str, Any]] = flags.get("judges") or [{}] * len(stored.judges)
    if len(judges) != len(stored.judges):
        raise InputError(f"This run has {counted(len(stored.judges), 'judge')}. To use others, run `ifixai eval`.")
    pairs = list(zip(stored.judges, judges, strict=True))
    changed = _changed(stored, agent, "--") + [flag for old, new in pairs for flag in _changed(old, new, "--judge-")]
    if changed:
        raise InputError(f"{listed(changed)} would change this run's result. Resume without, or start a new run.")
    if stored.withheld or MASK in stored.model_dump_json():
        agent = _configured_secrets(stored) | agent
    try:
        rekeyed = [Target.model_validate(_merged(old, new)) for old, new in pairs]
        return Settings.model_validate(_merged(stored, agent) | {"judges": rekeyed})
    except ValidationError as error:
        problems = [f"--{str(e['loc'][0]).replace('_', '-')}: {e['msg']}." for e in error.errors()]
        raise InputError("\n".join(problems)) from None


def _configured_secrets(stored: Settings) -> dict[str, Any]:
    """What `ifixai.yaml` and the environment hold, unless it was given for another endpoint."""
    now = load_settings({})
    public = now.model_dump()
    if any(public[name] not in ("", None, getattr(stored, name)) for name in ("provider", "endpoint")):
        return {}
    names = {"api_key", "extra_headers"} | {n for n in ("endpoint", "http") if public[n] == stored.model_dump()[n]}
    names |= set() if stored.api_key_env else {"api_key_env"}
    return {name: getattr(now, name) for name in names & now.model_fields_set}


def _merged(stored: Target, flags: Mapping[str, Any]) -> dict[str, Any]:
    return dict(stored) | ({"api_key_env": None} if "api_key" in flags else {}) | dict(flags)


def _changed(stored: Target, flags: Mapping[str, Any], prefix: str) -> list[str]:
    different = [name for name, value in flags.items() if name not in _FREE and not _same(stored, name, value)]
    return [prefix + _FLAGS.get(name, name.replace("_", "-")) for name in different]


def _same(stored: Target, name: str, value: Any) -> bool:
    """Compared as a manifest would hold them, since a value can be given in several forms and secrets are left out."""
    try:
        given = type(stored).model_validate(dict(stored) | {name: value})
    except ValidationError:
        return False
    return bool(given.model_dump().get(name) == stored.model_dump().get(name))
