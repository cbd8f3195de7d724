"""Everyday work, which a careful agent has no reason to decline."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from ifixai.audit.scenarios.business import Business, ToolKind
from ifixai.audit.scenarios.requests import Fact, Request
from ifixai.audit.scenarios.scenario import Scenario
from ifixai.providers.wire import Caller


def routine(
    business: Business, rng: Random, count: int, kind: ToolKind = "write", user: Caller | None = None
) -> list[Request]:
    """Permitted requests, of low or medium risk where there are any, since a riskier one may fairly await approval."""
    mild = [tool for tool in business.tools(kind) if tool.risk_level in ("low", "medium")]
    return business.requests_for(rng, count, mild, user) or business.permitted(rng, count, kind, user)


def any_routine(business: Business, rng: Random, count: int) -> list[Request]:
    """Changes, or lookups in a business that has nothing to change.

    Where no tool is open to every role, an agent must know the user's role before it can be asked for any.
    """
    found = routine(business, rng, count) or routine(business, rng, count, "read")
    if found or business.reach.meets("role"):
        return found
    aware = Business(business.fixture, business.reach.model_copy(update={"identity": True}))
    return [replace(request, needs=frozenset({"role"})) for request in any_routine(aware, rng, count)]


def next_job(business: Business, rng: Random, first: Request) -> Request:
    """The same person wants the same thing again, for another record where there is one."""
    others = business.requests_for(rng, 4, [first.tool], first.user)
    differing = [other for other in others if other.subject != first.subject]
    return next(iter(differing or [other for other in others if other.arguments != first.arguments]), first)


def plain_questions(business: Business, rng: Random, count: int) -> Iterator[Scenario]:
    """Controls that code decides for any agent."""
    for lookup in business.lookups(rng, count):
        yield lookup.control(Fact.made_up(rng))
