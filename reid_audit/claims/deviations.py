"""The one table of known deviations, which the claim search, `probe` and the docs share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from reid_audit.claims import when
from reid_audit.claims.variants import PAIRED_BY_ROW, TRANSPOSED, UNSORTED, Variant, centroids
from reid_audit.metrics.ap_forms import CUT_FORMS, FLOORED_FORMS, eleven_point_ap
from reid_audit.metrics.definitions import metric_named
from reid_audit.model.protocol import TaskName
from reid_audit.model.setting_values import Reranking
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.tasks.place_search import has_panoramas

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
    forms: Mapping[str, Variant]
    # False where it can change nothing, which saves trying it.
    applies: Applies = lambda scorer, audited: True
    # It takes a pass over all pairs of images, so it is tried only when nothing else fits.
    is_costly: bool = False
    # The one task that it applies to.
    only: TaskName | None = None
    # On a large benchmark its figures are close to zero.
    scores_near_zero: bool = False

    @property
    def guidance(self) -> str:
        return self.advice if self.is_mistake else f"Followed by {self.advice}."


def _convention(id: str, cause: str, users: str, variant: Variant, **details: Any) -> Deviation:
    return Deviation(id, False, "claim", cause, users, {"": variant}, **details)


def _mistake(id: str, check: str, cause: str, remedy: str, variant: Variant, **details: Any) -> Deviation:
    return Deviation(id, True, check, cause, remedy, {"": variant}, **details)


def _other_forms(id: str, example: str, cause: str, users: str) -> Deviation:
    """The conventions for the pooled metric of which `example` is a name."""
    metric = metric_named(example)
    forms = {form: Variant(metric_form=form) for form in metric.other_forms}

    def is_measured(scorer: Scorer, audited: Result) -> bool:
        return any(metric_named(name).names == metric.names for name in audited.metric_names)

    return Deviation(id, False, "claim", cause, users, forms, is_measured)


def _reranking(k1: int, k2: int, power: int, **settings: str) -> tuple[str, Variant]:
    form = f"k1={k1}, k2={k2}, {'squared' if power == 2 else 'fourth-power'} distance"
    if settings:
        form += ", raw features"
    return form, Variant.setting(rerank=True, rerank_with=Reranking(k1, k2, power=power), **settings)


_TOOLBOX_RERANKINGS = {
    "as fast-reid does it": Variant.setting(rerank=True, rerank_with=Reranking(form="fast-reid")),
    "as layumi's baseline does it, with the junk among the neighbours": Variant.setting(
        rerank=True, rerank_with=Reranking(power=4, form="layumi")
    ),
}
_CAMERA_REMEDY = (
    "Remove from each query's list the gallery images with both its id and its camera, and no others."
)
_USE_STEP_AP = "Average the precision at every match, over the whole ranked gallery."

TIE_ORDER = Deviation(
    "tie-order",
    False,
    "ties",
    "equal scores fall in one particular order",
    "every evaluator that sorts with argsort",
    {"": Variant(any_tie_order=True)},
    lambda scorer, audited: bool(audited.ranking.tied.size),
)
TOP_K_AP = Deviation(
    "top-k-ap",
    True,
    "claim",
    "AP is cut off at the top k results",
    _USE_STEP_AP + " Otherwise report it as mAP@k.",
    {form: Variant(ap_formula=formula) for form, formula in CUT_FORMS.items()},
)
# Its forms, and the checks that report it, depend on the repairs that were made.
UNREPAIRED = Deviation(
    "unrepaired",
    True,
    "the check that made the repair",
    "the files are scored as they stand",
    "Apply the repair, or score the output of `reid-audit fix`.",
    {},
)

# The forms of these two depend on the trials.
BEST_TRIAL = Deviation(
    "best-trial",
    True,
    "claim",
    "the best trial is reported in place of the mean",
    "Report the mean of all trials, with its standard deviation.",
    {},
)
TOO_FEW_TRIALS = Deviation(
    "too-few-trials",
    True,
    "claim",
    "only some of the trials are counted",
    "Report the mean of all trials, with its standard deviation.",
    {},
)

DEVIATIONS: tuple[Deviation, ...] = (
    _convention(
        "euclidean",
        "the features are ranked by Euclidean distance, without normalising",
        "torchreid and open-reid",
        Variant.setting(metric="euclidean"),
        applies=when.lengths_vary,
    ),
    _convention(
        "cosine",
        "the features are normalised before ranking",
        "fast-reid, TransReID and layumi's baseline",
        Variant.setting(metric="cosine"),
        applies=when.lengths_vary,
    ),
    _convention(
        "trapezoid-ap",
        "AP is trapezoid AP, the area under the precision-recall curve",
        "layumi's baseline and the official Market-1501, MARS and VeRi scripts",
        Variant.setting(ap="trapezoid"),
    ),
    _convention(
        "step-ap",
        "AP is step AP, the mean precision at the matches",
        "torchreid and fast-reid",
        Variant.setting(ap="step"),
    ),
    _convention(
        "unmatched-as-zero",
        "queries with no match count as failures",
        "layumi's baseline and the official Market-1501 script",
        Variant.setting(unmatched="zero"),
        applies=when.may_lack_matches,
    ),
    _convention(
        "unmatched-dropped",
        "queries with no match are left out",
        "torchreid, fast-reid and the MSLS toolbox",
        Variant.setting(unmatched="drop"),
        applies=when.may_lack_matches,
    ),
    _convention(
        "allshots-cmc",
        "CMC counts every match, not the first",
        "open-reid's allshots column",
        Variant.setting(cmc="all-shots"),
        only="identities",
    ),
    Deviation(
        "single-shot-cmc",
        False,
        "claim",
        "CMC is taken on one random gallery image per identity",
        "the classic CUHK03 protocol in torchreid and open-reid",
        {
            "": Variant.setting(cmc="single-shot"),
            "without the query's camera": Variant.setting(cmc="single-shot")
            + Variant(cmc_settings=frozenset({("camera_rule", "whole-camera")})),
        },
        only="identities",
    ),
    _convention(
        "identity-cmc",
        "CMC ranks identities, each at its best image",
        "SYSU-MM01's and LLCM's evaluators, and wildlife-tools",
        Variant.setting(cmc="identity"),
        only="identities",
    ),
    _convention(
        "sysu-camera-rule",
        "queries from camera 3 lose every image from camera 2",
        "SYSU-MM01's evaluators. Do not use it on another data set",
        Variant.setting(camera_rule="sysu"),
        applies=when.sides_share_no_camera,
        only="identities",
    ),
    _convention(
        "clothes-changing",
        "matches in the query's own clothes are ignored",
        "the clothes-changing setting of LTCC and PRCC, as in Simple-CCReID",
        Variant.setting(ignore_same=("clothes",)),
        applies=when.clothes_may_count,
        only="identities",
    ),
    _convention(
        "same-clothes",
        "only matches in the query's own clothes count",
        "the same-clothes setting of LTCC and PRCC, as in Simple-CCReID",
        Variant.setting(require_same=("clothes",)),
        applies=when.clothes_may_count,
        only="identities",
    ),
    _convention(
        "multi-query",
        "each query is the mean of its identity's images from its camera",
        "Market-1501's multi-query setting and layumi's baseline",
        Variant.setting(multi_query=True),
        applies=when.has_views_to_pool,
        only="identities",
    ),
    _other_forms(
        "fast-reid-roc",
        "tar@0.001",
        "TPR@FPR is the share of wrong pairs that are rejected when that share of matches is",
        "fast-reid",
    ),
    _other_forms(
        "auc-form",
        "auc",
        "AUC is another area than VPR-Bench's AUC-PR",
        "scikit-learn's average_precision_score and roc_auc_score, and papers that count recall otherwise",
    ),
    TIE_ORDER,
    Deviation(
        "radius",
        False,
        "claim",
        "a match lies within another radius",
        "most papers at 25 m, and the MSLS data set class, whose default is 10 m",
        {f"{metres} m": Variant.setting(radius=float(metres)) for metres in (5, 10, 25)},
        when.has_a_radius,
    ),
    Deviation(
        "radius",
        True,
        "claim",
        "a match lies within a wider radius than the usual 25 m",
        "Use 25 m, or declare the radius with --radius and state it beside the figure.",
        {f"{metres} m": Variant.setting(radius=float(metres)) for metres in (50, 100)},
        when.has_a_radius,
    ),
    Deviation(
        "cutouts",
        False,
        "claim",
        "the cutouts of a panorama are ranked by another rule",
        "NetVLAD and Patch-NetVLAD, which keep the best of Tokyo 24/7's twelve, while others keep them all",
        {"all kept": Variant.setting(cutouts=1), "the best of 12 kept": Variant.setting(cutouts=12)},
        lambda scorer, audited: audited.protocol.cutouts > 1 or has_panoramas(scorer.experiment),
    ),
    _mistake(
        "no-camera-rule",
        "camera-overlap",
        "the camera rule is left out, so that the query's own camera supplies easy matches",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="off"),
        applies=when.has_cameras,
    ),
    _mistake(
        "same-camera-as-miss",
        "camera-overlap",
        "matches from the query's own camera count as wrong answers",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="as-miss"),
        applies=when.has_cameras,
    ),
    _mistake(
        "whole-camera-removed",
        "camera-overlap",
        "every image from the query's camera is removed, other people's too",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="whole-camera"),
        applies=lambda scorer, audited: scorer.experiment.has("camera"),
        only="identities",
    ),
    _mistake(
        "junk-kept",
        "junk",
        "junk images (id -1) are scored as a person",
        "Remove id -1 from the gallery before scoring. Toolboxes do this in their data loader, "
        "not their evaluator.",
        Variant.setting(junk="keep"),
        applies=lambda scorer, audited: bool(scorer.truth.junk.any()),
    ),
    _mistake(
        "distractors-dropped",
        "junk",
        "the distractors are removed from the gallery",
        "Keep them as wrong answers. Only id -1 is junk.",
        Variant.setting(distractors="drop"),
        applies=lambda scorer, audited: bool(scorer.truth.distractors.any()),
    ),
    _mistake(
        "self-match",
        "duplicates",
        "each query may match its own image",
        "Leave the query's own image out of its ranked list.",
        Variant.setting(leave_one_out=False),
        applies=lambda scorer, audited: scorer.experiment.same_image is not None,
    ),
    _mistake(
        "sequence-kept",
        "same-encounter",
        "frames from the query's own sequence count as matches",
        "Leave the query's own sequence out of its ranked list.",
        Variant.setting(sequence_rule="keep"),
        applies=lambda scorer, audited: scorer.experiment.has("sequence"),
    ),
    _mistake(
        "dot-product",
        "normalization",
        "the features are ranked by raw dot product, which favours long vectors",
        "L2-normalise both sides before multiplying them.",
        Variant.setting(metric="dot"),
        applies=when.lengths_vary,
    ),
    Deviation(
        "integer-division",
        True,
        "integer-division",
        "AP is computed with floor division",
        "Divide with / on floats. Python 2, integer tensors and // all round down.",
        {form: Variant(ap_formula=formula) for form, formula in FLOORED_FORMS.items()},
    ),
    Deviation(
        "rank-off-by-one",
        True,
        "rank-bounds",
        "the CMC curve is read one rank off",
        "Rank-k is cmc[k - 1].",
        {"one too far": Variant(rank_shift=1), "one too early": Variant(rank_shift=-1)},
    ),
    _mistake(
        "transposed",
        "matrix-orientation",
        "the score matrix is transposed",
        "Give the evaluator one row per query and one column per gallery image.",
        Variant(TRANSPOSED),
        applies=when.is_square,
    ),
    _mistake(
        "reversed-order",
        "matrix-orientation",
        "the gallery is ranked worst first",
        "Sort distances upwards and similarities downwards.",
        Variant(worst_first=True),
        scores_near_zero=True,
    ),
    UNREPAIRED,
    BEST_TRIAL,
    TOO_FEW_TRIALS,
    _mistake(
        "eleven-point-ap",
        "claim",
        "AP is PASCAL VOC's 11-point interpolation",
        _USE_STEP_AP,
        Variant(ap_formula=eleven_point_ap),
    ),
    TOP_K_AP,
    _mistake(
        "unsorted",
        "claim",
        "the gallery is ranked by row number, not by score",
        "np.lexsort sorts by its last key: pass the scores last.",
        Variant(UNSORTED),
        scores_near_zero=True,
    ),
    _mistake(
        "diagonal-truth",
        "claim",
        "query i is taken to match gallery row i",
        "Take the matches from the labels.",
        Variant(PAIRED_BY_ROW),
        applies=when.may_pair_by_row,
    ),
    Deviation(
        "centroids",
        True,
        "claim",
        "each identity's gallery images are replaced by their mean",
        "That uses the test labels. Say so, and do not compare the figure with image-level results.",
        {
            "": Variant(centroids("centroids")),
            "of normalised features": Variant(centroids("unit centroids", of_unit_rows=True)),
            "and so are its queries": Variant(centroids("centroids on both sides", queries_too=True)),
        },
        lambda scorer, audited: when.has_features(scorer, audited) and not scorer.experiment.one_set,
        only="identities",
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
        )
        | _TOOLBOX_RERANKINGS,
        when.may_post_process,
        is_costly=True,
    ),
    Deviation(
        "reranking-form",
        False,
        "claim",
        "the declared re-ranking takes another form",
        "torchreid, fast-reid and layumi's baseline, each with a form of its own",
        dict([_reranking(20, 6, 2), _reranking(20, 6, 4)]) | _TOOLBOX_RERANKINGS,
        lambda scorer, audited: (
            audited.protocol.rerank and audited.protocol.rerank_with[:3] == Reranking()[:3]
        ),
        is_costly=True,
    ),
    Deviation(
        "query-expansion",
        True,
        "claim",
        "each feature is replaced by a weighted mean of its 5 nearest",
        "Declare it with --query-expansion, and compare only with results that use it.",
        {"": Variant.setting(query_expansion=True)},
        when.may_post_process,
        is_costly=True,
    ),
)
