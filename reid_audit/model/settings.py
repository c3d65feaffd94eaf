"""Everything that flags and config decide about an audit."""

from dataclasses import dataclass, field
from typing import Literal

from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.finding import Finding

FailOn = Literal["error", "warning", "never"]


@dataclass(frozen=True)
class Limits:
    """The checks' thresholds. None of them touches the audited figure."""

    # Variance of the Laplacian under which an image is blurred.
    sharpness: float = 100.0
    # Share of a person above which a crop is occluded.
    occlusion: float = 0.4
    phash_radius: int = 4
    # Mean cosine similarity above which an identity's gallery images are nearly the same picture.
    identity_similarity: float = 0.9
    encounter_seconds: float = 300.0
    # Width and height under which the strict figure leaves a gallery image out.
    min_size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Threshold:
    """An entry under [thresholds.ID], as written. It is validated once the installed checks are known."""

    check: str
    name: str
    value: object
    source: str


@dataclass(frozen=True)
class Waiver:
    check: str
    reason: str
    # Waives only the findings whose message holds this text.
    containing: str = ""


@dataclass(frozen=True)
class Gate:
    """What is reported, and what fails the run."""

    fail_on: FailOn = "error"
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    def reports(self, check_id: str) -> bool:
        return check_id not in self.ignore and (not self.select or check_id in self.select + self.require)


@dataclass(frozen=True)
class Settings:
    """The config and the options together. `Protocol` has the single settings that change a figure."""

    declaration: Declaration = field(default_factory=Declaration)
    claim: Claim | None = None
    limits: Limits = field(default_factory=Limits)
    gate: Gate = field(default_factory=Gate)
    # The official split that this is declared to be.
    benchmark: str | None = None
    thresholds: tuple[Threshold, ...] = ()
    # Findings about the other claims that were found, and about files that may hold one.
    claim_findings: tuple[Finding, ...] = ()
    # Findings leave the exit code at 0, as `--fail-on never` asks.
    only_reports: bool = False
