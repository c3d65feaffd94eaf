"""The one table of known deviations, which the claim search, `probe` and the docs share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from reid_audit.claims import when
from reid_audit.scoring.ap_forms import CUTOFFS, DENOMINATORS, FLOORED_FORMS, top_k_form
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer

# Fields of `Protocol`, and these of a recipe: view, reversed, rank_shift, tie_order, cmc_camera_rule.
Changes = Mapping[str, Any]
Applies = Callable[[Scorer, Result], bool]


@dataclass(frozen=True, eq=False)
class Deviation:
    id: str
    is_mistake: bool
    # The check that reports it.
    check: str
    # Completes "The claimed figures come out when ...".
    cause: str
    # For a mistake, its remedy. For a convention, who follows it.
    advice: str
    # The forms that it takes, by name.
    forms: Mapping[str, Changes]
    # False where it can change nothing, which saves trying it.
    applies: Applies = lambda scorer, audited: True
    # It takes a pass over all pairs of images, so it is tried only when nothing else fits.
    is_costly: bool = False

    @property
    def guidance(self) -> str:
        return self.advice if self.is_mistake else f"Followed by {self.advice}."


def _convention(
    id: str, cause: str, users: str, applies: Applies = Deviation.applies, **changes: Any
) -> Deviation:
    return Deviation(id, False, "claim", cause, users, {"": changes}, applies)


def _mistake(
    id: str, check: str, cause: str, remedy: str, applies: Applies = Deviation.applies, **changes: Any
) -> Deviation:
    return Deviation(id, True, check, cause, remedy, {"": changes}, applies)


def _reranking(k1: int, k2: int, power: int, **changes: str) -> tuple[str, Changes]:
    form = (
        f"k1={k1}, k2={k2}, {'squared' if power == 2 else 'fourth-power'} "
        f"distance{', raw features' if changes else ''}"
    )
    return form, {"rerank": "yes", "rerank_with": f"{k1}:{k2}:0.3:{power}", **changes}


_CAMERA_REMEDY = (
    "Remove from each query's list the gallery images with both its id and its camera, and no others."
)
_USE_STEP_AP = "Average the precision at every match, over the whole ranked gallery."

DEVIATIONS: tuple[Deviation, ...] = (
    _convention(
        "euclidean",
        "the features are ranked by Euclidean distance, without normalising",
        "torchreid and open-reid",
        when.lengths_vary,
        metric="euclidean",
    ),
    _convention(
        "cosine",
        "the features are normalised before ranking",
        "fast-reid, TransReID and layumi's baseline",
        when.lengths_vary,
        metric="cosine",
    ),
    _convention(
        "trapezoid-ap",
        "AP is trapezoid AP, the area under the precision-recall curve",
        "layumi's baseline and the official Market-1501, MARS and VeRi scripts",
        ap="trapezoid",
    ),
    _convention(
        "step-ap", "AP is step AP, the mean precision at the matches", "torchreid and fast-reid", ap="step"
    ),
    _convention(
        "unmatched-as-zero",
        "queries with no match count as failures",
        "layumi's baseline and the official Market-1501 script",
        when.may_lack_matches,
        unmatched="zero",
    ),
    _convention(
        "unmatched-dropped",
        "queries with no match are left out",
        "torchreid, fast-reid and the MSLS toolbox",
        when.may_lack_matches,
        unmatched="drop",
    ),
    _convention(
        "allshots-cmc",
        "CMC counts every match, not the first",
        "open-reid's allshots column",
        when.is_for_identities,
        cmc="all-shots",
    ),
    Deviation(
        "single-shot-cmc",
        False,
        "claim",
        "CMC is taken on one random gallery image per identity",
        "the classic CUHK03 protocol in torchreid and open-reid",
        {
            "": {"cmc": "single-shot"},
            "without the query's camera": {"cmc": "single-shot", "cmc_camera_rule": "whole-camera"},
        },
        when.is_for_identities,
    ),
    _convention(
        "multi-query",
        "each query is the mean of its identity's images from its camera",
        "Market-1501's multi-query setting and layumi's baseline",
        when.has_views_to_pool,
        multi_query=True,
    ),
    Deviation(
        "tie-order",
        False,
        "ties",
        "equal scores fall in one particular order",
        "every evaluator that sorts with argsort",
        {"": {"tie_order": True}},
        lambda scorer, audited: bool(audited.ranking.tied.size),
    ),
    Deviation(
        "radius",
        False,
        "claim",
        "a match lies within another radius",
        "most papers at 25 m, and the MSLS data set class, whose default is 10 m",
        {f"{metres} m": {"radius": float(metres)} for metres in (5, 10, 25)},
        when.has_a_radius,
    ),
    Deviation(
        "radius",
        True,
        "claim",
        "a match lies within a wider radius than the usual 25 m",
        "Use 25 m, or declare the radius with --radius and state it beside the figure.",
        {f"{metres} m": {"radius": float(metres)} for metres in (50, 100)},
        when.has_a_radius,
    ),
    _mistake(
        "no-camera-rule",
        "camera-overlap",
        "the camera rule is left out, so that the query's own camera supplies easy matches",
        _CAMERA_REMEDY,
        when.has_cameras,
        camera_rule="off",
    ),
    _mistake(
        "same-camera-as-miss",
        "camera-overlap",
        "matches from the query's own camera count as wrong answers",
        _CAMERA_REMEDY,
        when.has_cameras,
        camera_rule="as-miss",
    ),
    _mistake(
        "whole-camera-removed",
        "camera-overlap",
        "every image from the query's camera is removed, other people's too",
        _CAMERA_REMEDY,
        lambda scorer, audited: scorer.experiment.has("camera") and when.is_for_identities(scorer, audited),
        camera_rule="whole-camera",
    ),
    _mistake(
        "junk-kept",
        "junk",
        "junk images (id -1) are scored as a person",
        "Remove id -1 from the gallery before scoring. Toolboxes do this in their data loader, "
        "not their evaluator.",
        lambda scorer, audited: bool(scorer.truth.junk.any()),
        junk="keep",
    ),
    _mistake(
        "distractors-dropped",
        "junk",
        "the distractors are removed from the gallery",
        "Keep them as wrong answers. Only id -1 is junk.",
        lambda scorer, audited: bool(scorer.truth.distractors.any()),
        distractors="drop",
    ),
    _mistake(
        "self-match",
        "duplicates",
        "each query may match its own image",
        "Leave the query's own image out of its ranked list.",
        lambda scorer, audited: scorer.experiment.same_image is not None,
        leave_one_out=False,
    ),
    _mistake(
        "sequence-kept",
        "same-encounter",
        "frames from the query's own sequence count as matches",
        "Leave the query's own sequence out of its ranked list.",
        lambda scorer, audited: scorer.experiment.has("sequence"),
        sequence_rule="keep",
    ),
    _mistake(
        "dot-product",
        "normalization",
        "the features are ranked by raw dot product, which favours long vectors",
        "L2-normalise both sides before multiplying them.",
        when.lengths_vary,
        metric="dot",
    ),
    Deviation(
        "integer-division",
        True,
        "integer-division",
        "AP is computed with floor division",
        "Divide with / on floats. Python 2, integer tensors and // all round down.",
        {form: {"ap": form} for form in FLOORED_FORMS},
    ),
    Deviation(
        "rank-off-by-one",
        True,
        "rank-bounds",
        "the CMC curve is read one rank off",
        "Rank-k is cmc[k - 1].",
        {"one too far": {"rank_shift": 1}, "one too early": {"rank_shift": -1}},
    ),
    _mistake(
        "transposed",
        "matrix-orientation",
        "the score matrix is transposed",
        "Give the evaluator one row per query and one column per gallery image.",
        when.is_square,
        view="transposed",
    ),
    _mistake(
        "reversed-order",
        "matrix-orientation",
        "the gallery is ranked worst first",
        "Sort distances upwards and similarities downwards.",
        reversed=True,
    ),
    # Its forms, and the checks that report it, depend on the repairs that were made.
    Deviation(
        "unrepaired",
        True,
        "the check that made the repair",
        "the files are scored as they stand",
        "Apply the repair, or score the output of `reid-audit fix`.",
        {},
    ),
    _mistake(
        "eleven-point-ap",
        "claim",
        "AP is PASCAL VOC's 11-point interpolation",
        _USE_STEP_AP,
        ap="eleven-point",
    ),
    Deviation(
        "top-k-ap",
        True,
        "claim",
        "AP is cut off at the top k results",
        _USE_STEP_AP + " Otherwise report it as mAP@k.",
        {top_k_form(k, over): {"ap": top_k_form(k, over)} for k in CUTOFFS for over in DENOMINATORS},
    ),
    _mistake(
        "unsorted",
        "claim",
        "the gallery is ranked by row number, not by score",
        "np.lexsort sorts by its last key: pass the scores last.",
        view="unsorted",
    ),
    _mistake(
        "diagonal-truth",
        "claim",
        "query i is taken to match gallery row i",
        "Take the matches from the labels.",
        when.may_pair_by_row,
        view="diagonal",
    ),
    Deviation(
        "centroids",
        True,
        "claim",
        "each identity's gallery images are replaced by their mean",
        "That uses the test labels. Say so, and do not compare the figure with image-level results.",
        {
            "": {"view": "centroids"},
            "of normalised features": {"view": "unit centroids"},
            "and so are its queries": {"view": "centroids on both sides"},
        },
        lambda scorer, audited: (
            when.has_features(scorer, audited)
            and when.is_for_identities(scorer, audited)
            and not scorer.experiment.one_set
        ),
    ),
    Deviation(
        "reranked",
        True,
        "claim",
        "the lists are re-ranked by k-reciprocal neighbours",
        "Declare it with --rerank, and compare only with re-ranked results.",
        dict(
            [
                _reranking(20, 6, 2),
                _reranking(20, 6, 4),
                _reranking(50, 15, 2),
                _reranking(50, 15, 4),
                _reranking(20, 6, 4, metric="euclidean"),
            ]
        ),
        when.may_post_process,
        is_costly=True,
    ),
    Deviation(
        "query-expansion",
        True,
        "claim",
        "each feature is replaced by a weighted mean of its 5 nearest",
        "Declare it with --query-expansion, and compare only with results that use it.",
        {"": {"query_expansion": "yes"}},
        when.may_post_process,
        is_costly=True,
    ),
)

BY_ID = {deviation.id: deviation for deviation in DEVIATIONS}
