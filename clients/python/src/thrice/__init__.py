"""Brief an agent, guard its calls and report its runs to Thrice."""

from ._agent import Agent, Call
from ._client import Thrice
from ._guard import GuardMode
from ._run import Run
from ._wire import (
    Brief,
    BriefedLesson,
    CheckStatus,
    FailedAttempt,
    GuardAnswer,
    GuardDecision,
    LastFailure,
    OutcomeStatus,
    Step,
    StepStatus,
    Stop,
    Surface,
    Tier,
    Verify,
)

__all__ = [
    "Agent",
    "Brief",
    "BriefedLesson",
    "Call",
    "CheckStatus",
    "FailedAttempt",
    "GuardAnswer",
    "GuardDecision",
    "GuardMode",
    "LastFailure",
    "OutcomeStatus",
    "Run",
    "Step",
    "StepStatus",
    "Stop",
    "Surface",
    "Thrice",
    "Tier",
    "Verify",
]
