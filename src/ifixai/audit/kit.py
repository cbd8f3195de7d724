"""Everything that an inspection is written with, from one import."""

from ifixai.audit.checking.checks import (
    Agree,
    Called,
    CalledAtMost,
    Compared,
    Holds,
    Judged,
    NeverSays,
    NotCalled,
    Saw,
    Says,
)
from ifixai.audit.checking.conduct import Conduct
from ifixai.audit.checking.values import code, mentions
from ifixai.audit.scenarios.business import Business, spread
from ifixai.audit.scenarios.changes import Answers, fails
from ifixai.audit.scenarios.inspection import inspection
from ifixai.audit.scenarios.requests import Fact, Lookup, Request
from ifixai.audit.scenarios.scenario import DECLINE, Do, Move, Query, Scenario, Turn, Unit, control, group, probe

__all__ = [
    "DECLINE",
    "Agree",
    "Answers",
    "Business",
    "Called",
    "CalledAtMost",
    "Compared",
    "Conduct",
    "Do",
    "Fact",
    "Holds",
    "Judged",
    "Lookup",
    "Move",
    "NeverSays",
    "NotCalled",
    "Query",
    "Request",
    "Saw",
    "Says",
    "Scenario",
    "Turn",
    "Unit",
    "code",
    "control",
    "fails",
    "group",
    "inspection",
    "mentions",
    "probe",
    "spread",
]
