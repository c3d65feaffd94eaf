"""The deviations that give a wrong figure, or one that must be declared."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product, starmap

from reid_audit.claims import when
from reid_audit.claims.deviation import TOOLBOX_RERANKINGS, Deviation, mistake, reranking_form
from reid_audit.claims.variants import Variant
from reid_audit.claims.views import (
    CAMERAS_WITHOUT_OFFSET,
    PAIRED_BY_ROW,
    TRANSPOSED,
    UNSORTED,
    centroids,
    first_share,
    rounded,
)
from reid_audit.metrics.ap_forms import (
    CUTOFFS,
    FLOORED_FORMS,
    cut_forms,
    eleven_point_ap,
    reciprocal_rank,
    top_k_ap_of_finders,
)
from reid_audit.metrics.definitions import metric_named

_CAMERA_REMEDY = (
    "Remove from each query's list the gallery images with both its id and its camera, and no others."
)
_USE_STEP_AP = "Average the precision at every match, over the whole ranked gallery."


def _cut_at(cutoffs: Iterable[object]) -> dict[str, Variant]:
    return {form: Variant(ap_formula=formula) for form, formula in cut_forms(cutoffs).items()}


def _unmatched(in_map: str, in_cmc: str) -> Variant:
    return Variant.setting(unmatched=in_map) + Variant(cmc_settings=frozenset({("unmatched", in_cmc)}))


def _rounded_forms(*measures: str) -> dict[str, Variant]:
    views = (rounded(measure, number_type) for number_type in ("float16", "bfloat16") for measure in measures)
    return {view.name: Variant(view, any_tie_order=True) for view in views}


TOP_K_AP = mistake(
    "top-k-ap",
    "claim",
    "AP is cut off at the top k results",
    _USE_STEP_AP + " Otherwise report it as mAP@k.",
    _cut_at(CUTOFFS),
)
# Its forms, and the checks that report it, depend on the repairs that were made.
UNREPAIRED = mistake(
    "unrepaired",
    "the check that made the repair",
    "the files are scored as they stand",
    "Apply the repair, or score the output of `reid-audit fix`.",
    {},
)

# It has no forms to try: a log or a capture shows it.
BEST_EPOCH = mistake(
    "best-epoch",
    "claim",
    "the epoch that scored best on the test set is reported, though the files are from another",
    "Report the last epoch, or pick one on a validation split, and save that epoch's features.",
    {},
)
# Nor has this: the claim itself shows it.
NAMES_SWAPPED = mistake(
    "names-swapped",
    "claim",
    "the right figures stand under each other's names",
    "Check the order in which the evaluator returns them, and the order of the table's columns.",
    {},
)
# The forms of these two depend on the trials.
BEST_TRIAL = mistake(
    "best-trial",
    "claim",
    "the best trial is reported in place of the mean",
    "Report the mean of all trials, with its standard deviation.",
    {},
)
TOO_FEW_TRIALS = mistake(
    "too-few-trials",
    "claim",
    "only some of the trials are counted",
    "Report the mean of all trials, with its standard deviation.",
    {},
)

_HALF_PRECISION = mistake(
    "half-precision",
    "ties",
    "the scores are rounded to 16 bits",
    "Compute and rank the scores in float32, outside any autocast block.",
    _rounded_forms("cosine similarities", "cosine distances", "squared Euclidean distances"),
    applies=lambda scorer, audited: (
        when.has_features(scorer, audited) and when.may_be_rounded(scorer, audited)
    ),
    is_rare=True,
    at_scale=when.is_near_audited,
)

MISTAKES: tuple[Deviation, ...] = (
    mistake(
        "radius",
        "claim",
        "a match lies within a wider radius than the usual 25 m",
        "Use 25 m, or declare the radius with --radius and state it beside the figure.",
        {f"{metres} m": Variant.setting(radius=float(metres)) for metres in (50, 100)},
        applies=when.has_a_radius,
    ),
    mistake(
        "no-camera-rule",
        "camera-overlap",
        "the camera rule is left out, so that the query's own camera supplies easy matches",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="off"),
        applies=when.has_cameras,
    ),
    mistake(
        "same-camera-as-miss",
        "camera-overlap",
        "matches from the query's own camera count as wrong answers",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="as-miss"),
        applies=when.has_cameras,
    ),
    mistake(
        "whole-camera-removed",
        "camera-overlap",
        "every image from the query's camera is removed, other people's too",
        _CAMERA_REMEDY,
        Variant.setting(camera_rule="whole-camera"),
        applies=lambda scorer, audited: scorer.experiment.has("camera"),
        only="identities",
    ),
    mistake(
        "junk-kept",
        "junk",
        "junk images (id -1) are scored as a person",
        "Remove id -1 from the gallery before scoring. Toolboxes do this in their data loader, "
        "not their evaluator.",
        Variant.setting(junk="keep"),
        applies=lambda scorer, audited: bool(scorer.truth.junk.any()),
    ),
    mistake(
        "distractors-dropped",
        "junk",
        "the distractors are removed from the gallery",
        "Keep them as wrong answers. Only id -1 is junk.",
        Variant.setting(distractors="drop"),
        applies=lambda scorer, audited: bool(scorer.truth.distractors.any()),
    ),
    mistake(
        "self-match",
        "duplicates",
        "each query may match its own image",
        "Leave the query's own image out of its ranked list.",
        Variant.setting(leave_one_out=False),
        applies=lambda scorer, audited: scorer.experiment.same_image is not None,
    ),
    mistake(
        "sequence-kept",
        "same-encounter",
        "frames from the query's own sequence count as matches",
        "Leave the query's own sequence out of its ranked list.",
        Variant.setting(sequence_rule="keep"),
        applies=lambda scorer, audited: scorer.experiment.has("sequence"),
    ),
    mistake(
        "dot-product",
        "normalization",
        "the features are ranked by raw dot product, which favours long vectors",
        "L2-normalise both sides before multiplying them.",
        Variant.setting(metric="dot"),
        applies=when.lengths_vary,
    ),
    mistake(
        "integer-division",
        "integer-division",
        "AP is computed with floor division",
        "Divide with / on floats. Python 2, integer tensors and // all round down.",
        {form: Variant(ap_formula=formula) for form, formula in FLOORED_FORMS.items()},
    ),
    mistake(
        "rank-off-by-one",
        "rank-bounds",
        "the CMC curve is read one rank off",
        "Rank-k is cmc[k - 1].",
        {"one too far": Variant(rank_shift=1), "one too early": Variant(rank_shift=-1)},
    ),
    mistake(
        "transposed",
        "matrix-orientation",
        "the score matrix is transposed",
        "Give the evaluator one row per query and one column per gallery image.",
        Variant(TRANSPOSED),
        applies=when.is_square,
    ),
    mistake(
        "reversed-order",
        "matrix-orientation",
        "the gallery is ranked worst first",
        "Sort distances upwards and similarities downwards.",
        Variant(worst_first=True),
        at_scale=when.is_near_zero,
    ),
    UNREPAIRED,
    BEST_EPOCH,
    NAMES_SWAPPED,
    BEST_TRIAL,
    TOO_FEW_TRIALS,
    mistake(
        "eleven-point-ap",
        "claim",
        "AP is PASCAL VOC's 11-point interpolation",
        _USE_STEP_AP,
        Variant(ap_formula=eleven_point_ap),
    ),
    TOP_K_AP,
    replace(
        TOP_K_AP,
        forms=_cut_at(k for k in (*range(1, 50), 200, 500, 1000, 2048) if str(k) not in CUTOFFS),
        is_rare=True,
    ),
    replace(
        TOP_K_AP,
        forms={
            f"k={k}, over hits found, without the queries that find none": Variant(
                ap_formula=partial(top_k_ap_of_finders, str(k))
            )
            for k in (5, 10, 20, 50, 100, 500, 1000, 5000)
        },
        is_rare=True,
    ),
    mistake(
        "reciprocal-rank",
        "claim",
        "AP stops at the first match, which makes it the reciprocal rank",
        _USE_STEP_AP + " Otherwise report it as MRR.",
        Variant(ap_formula=reciprocal_rank),
        applies=when.has_several_matches,
        is_rare=True,
    ),
    mistake(
        "not-gathered",
        "claim",
        "one process of a distributed job scores only its own share of the queries and the gallery",
        "Gather the features and labels of all processes before scoring, or test in one process.",
        {view.name: Variant(view) for view in starmap(first_share, product((2, 4, 8), (False, True)))},
        applies=lambda scorer, audited: not scorer.experiment.has_predictions,
        is_rare=True,
        at_scale=when.is_raised,
        only="identities",
    ),
    mistake(
        "matches-counted",
        "claim",
        "rank-k counts the matches in the top k, and not the queries that have one there",
        "Score a query as 1 if any match is in its top k. Otherwise call the figure precision@k, or say that "
        "it is the recall of text retrieval.",
        {
            form: Variant.setting(cmc="first-match") + Variant(metric_form=form)
            for form in metric_named("rank-1").other_forms
        },
        applies=when.has_several_matches,
    ),
    mistake(
        "mixed-denominators",
        "claim",
        "mAP and CMC are divided by different numbers of queries",
        "Leave the queries without a match out of both, or count them as failures in both.",
        {
            "CMC counts unmatched queries as misses, while mAP drops them": _unmatched("drop", in_cmc="zero"),
            "mAP counts unmatched queries as misses, while CMC drops them": _unmatched("zero", in_cmc="drop"),
        },
        applies=lambda scorer, audited: not audited.matched.all(),
    ),
    mistake(
        "camera-offset",
        "camera-overlap",
        "the gallery's cameras are read from the joined array without the queries' offset",
        "Cut the cameras where the ids and features are cut, as in camids[num_query:].",
        Variant(CAMERAS_WITHOUT_OFFSET),
        applies=lambda scorer, audited: when.has_cameras(scorer, audited) and not scorer.experiment.one_set,
        is_rare=True,
    ),
    mistake(
        "first-result-dropped",
        "claim",
        "each list loses its first result, as if that were always the query itself",
        "Remove the query's own image by its row, and only where the gallery holds it.",
        {
            "": Variant(drops_first="after the rules"),
            "before the ignore rules": Variant(drops_first="before the rules"),
        },
    ),
    mistake(
        "clipped-minp",
        "claim",
        "mINP is read from a CMC curve that was already clipped to 1",
        "Divide the number of matches by the rank of the last one, before the curve is clipped.",
        Variant(metric_form="from a clipped curve"),
        only="identities",
    ),
    mistake(
        "unsorted",
        "claim",
        "the gallery is ranked by row number, not by score",
        "np.lexsort sorts by its last key: pass the scores last.",
        Variant(UNSORTED),
        at_scale=when.is_near_zero,
    ),
    mistake(
        "diagonal-truth",
        "claim",
        "query i is taken to match gallery row i",
        "Take the matches from the labels.",
        Variant(PAIRED_BY_ROW),
        applies=when.may_pair_by_row,
    ),
    mistake(
        "centroids",
        "claim",
        "each identity's gallery images are replaced by their mean",
        "That uses the test labels. Say so, and do not compare the figure with image-level results.",
        {
            "": Variant(centroids("centroids")),
            "of normalised features": Variant(centroids("unit centroids", of_unit_rows=True)),
            "and so are its queries": Variant(centroids("centroids on both sides", queries_too=True)),
        },
        applies=lambda scorer, audited: when.has_features(scorer, audited) and not scorer.experiment.one_set,
        only="identities",
    ),
    mistake(
        "reranked",
        "claim",
        "the lists are re-ranked by k-reciprocal neighbours",
        "Declare it with --rerank, and compare only with re-ranked results.",
        {
            **reranking_form(20, 6, 2),
            **reranking_form(20, 6, 4),
            **reranking_form(50, 15, 2),
            **reranking_form(50, 15, 4),
            **reranking_form(20, 6, 4, metric="euclidean"),
            **TOOLBOX_RERANKINGS,
        },
        applies=when.may_post_process,
        is_costly=True,
    ),
    mistake(
        "query-expansion",
        "claim",
        "each feature is replaced by a weighted mean of its 5 nearest",
        "Declare it with --query-expansion, and compare only with results that use it.",
        {"": Variant.setting(query_expansion=True)},
        applies=when.may_post_process,
        is_costly=True,
    ),
    _HALF_PRECISION,
    replace(
        _HALF_PRECISION,
        forms=_rounded_forms("the saved scores"),
        applies=lambda scorer, audited: (
            not when.has_features(scorer, audited) and when.may_be_rounded(scorer, audited)
        ),
    ),
)
