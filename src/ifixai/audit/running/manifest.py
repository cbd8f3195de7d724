"""What an audit's `manifest.json` holds: all that is needed to resume it, regrade it or report on it."""

from pydantic import BaseModel, Field

from ifixai.audit.checking.reach import Reach
from ifixai.audit.running.exam import Exam
from ifixai.audit.scenarios.plan import Outline
from ifixai.engine.runs import Manifest
from ifixai.fixture.schema import Fixture
from ifixai.settings import EvalMode, Settings


class Source(BaseModel):
    """Where the fixture came from."""

    path: str
    shipped: bool
    lines: dict[str, int] = {}


class Grading(BaseModel):
    """The judges behind one set of verdicts."""

    mode: EvalMode
    judges: list[str] = []
    exams: dict[str, Exam] = {}
    """By judge. Empty when the examination was skipped."""
    not_independent: str | None = None

    @property
    def unfit(self) -> list[str]:
        return [name for name, exam in self.exams.items() if not exam.fit]


class AuditManifest(Manifest):
    kind: str = "audit"
    settings: Settings
    """Its judges are those of the latest grading."""
    fixture: Fixture
    source: Source
    reach: Reach
    inspections: list[Outline]
    gradings: list[Grading] = Field(min_length=1)
    rerun_of: str | None = None
    """The run whose failures this one plays again."""
    notes: list[str] = []

    @property
    def scenarios(self) -> set[str]:
        return {entry.id for outline in self.inspections for entry in outline.scenarios}
