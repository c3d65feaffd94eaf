"""The deviations that some toolbox or benchmark follows on purpose."""

from reid_audit.claims import when
from reid_audit.claims.deviation import TOOLBOX_RERANKINGS, Deviation, convention, reranking_form
from reid_audit.claims.variants import Variant
from reid_audit.claims.views import OTHER_DIRECTION, WITHOUT_MATRIX
from reid_audit.metrics.definitions import metric_named
from reid_audit.model.setting_values import Reranking
from reid_audit.support.wording import count
from reid_audit.tasks.place_search import has_panoramas


def _other_forms(id: str, example: str, cause: str, users: str) -> Deviation:
    """The conventions for the metric of which `example` is a name."""
    metric = metric_named(example)
    forms = {form: Variant(metric_form=form) for form in metric.other_forms}
    return convention(id, cause, users, forms)


TIE_ORDER = Deviation(
    "tie-order",
    False,
    "ties",
    "equal scores fall in one particular order",
    "every evaluator that sorts with argsort",
    {"": Variant(any_tie_order=True)},
    lambda scorer, audited: bool(audited.ranking.tied.size),
)

CONVENTIONS: tuple[Deviation, ...] = (
    convention(
        "euclidean",
        "the features are ranked by Euclidean distance, without normalising",
        "torchreid and open-reid",
        Variant.setting(metric="euclidean"),
        applies=when.lengths_vary,
    ),
    convention(
        "cosine",
        "the features are normalised before ranking",
        "fast-reid, TransReID and layumi's baseline",
        Variant.setting(metric="cosine"),
        applies=when.lengths_vary,
    ),
    convention(
        "features-scored",
        "the features are scored, and not the matrix beside them",
        "scripts that report the plain figures and save the re-ranked distances",
        {
            metric: Variant(WITHOUT_MATRIX) + Variant.setting(metric=metric)
            for metric in ("cosine", "euclidean")
        },
        applies=(
            lambda scorer, audited: (
                audited.protocol.metric == "given"
                and audited.protocol.post_processed
                and scorer.experiment.has_features
            )
        ),
        is_another_task=True,
    ),
    convention(
        "trapezoid-ap",
        "AP is trapezoid AP, the area under the precision-recall curve",
        "layumi's baseline and the official Market-1501, MARS and VeRi scripts",
        Variant.setting(ap="trapezoid"),
    ),
    convention(
        "step-ap",
        "AP is step AP, the mean precision at the matches",
        "torchreid and fast-reid",
        Variant.setting(ap="step"),
    ),
    convention(
        "unmatched-as-zero",
        "queries with no match count as failures",
        "layumi's baseline and the official Market-1501 script",
        Variant.setting(unmatched="zero"),
        applies=when.may_lack_matches,
    ),
    convention(
        "unmatched-dropped",
        "queries with no match are left out",
        "torchreid, fast-reid and the MSLS toolbox",
        Variant.setting(unmatched="drop"),
        applies=when.may_lack_matches,
    ),
    convention(
        "allshots-cmc",
        "CMC counts every match, not the first",
        "open-reid's allshots column",
        Variant.setting(cmc="all-shots"),
        only="identities",
    ),
    convention(
        "single-shot-cmc",
        "CMC is taken on one random gallery image per identity",
        "the classic CUHK03 protocol in torchreid and open-reid",
        {
            "": Variant.setting(cmc="single-shot"),
            "without the query's camera": Variant.setting(cmc="single-shot")
            + Variant(cmc_settings=frozenset({("camera_rule", "whole-camera")})),
        },
        only="identities",
    ),
    convention(
        "identity-cmc",
        "CMC ranks identities, each at its best image",
        "SYSU-MM01's and LLCM's evaluators, and wildlife-tools",
        Variant.setting(cmc="identity"),
        only="identities",
    ),
    convention(
        "sysu-camera-rule",
        "queries from camera 3 lose every image from camera 2",
        "SYSU-MM01's evaluators. Do not use it on another data set",
        Variant.setting(camera_rule="sysu"),
        applies=when.sides_share_no_camera,
        is_another_task=True,
        only="identities",
    ),
    convention(
        "clothes-changing",
        "matches in the query's own clothes are ignored",
        "papers on changing clothes, such as those on LTCC and PRCC",
        Variant.setting(ignore_same=("clothes",)),
        applies=when.clothes_may_count,
        is_another_task=True,
        only="identities",
    ),
    convention(
        "same-clothes",
        "only matches in the query's own clothes count",
        "the same-clothes figures in papers on LTCC and PRCC",
        Variant.setting(require_same=("clothes",)),
        applies=when.clothes_may_count,
        is_another_task=True,
        only="identities",
    ),
    convention(
        "multi-query",
        "each query is the mean of its identity's images from its camera",
        "Market-1501's multi-query setting and layumi's baseline",
        Variant.setting(multi_query=True),
        applies=when.has_views_to_pool,
        at_scale=when.is_raised,
        only="identities",
    ),
    convention(
        "other-direction",
        "the gallery's images are the queries, and the queries are the gallery",
        "papers on RegDB, LLCM and University-1652, which report both directions",
        Variant(OTHER_DIRECTION),
        applies=when.has_two_directions,
        is_rare=True,
        is_another_task=True,
        only="identities",
    ),
    convention(
        "mean-of-identities",
        "each figure is a mean over identities, and not over queries",
        "work on animals and other unbalanced data. --balanced reports it as balanced-mAP",
        Variant(over_identities=True),
        applies=when.identities_differ_in_queries,
        is_rare=True,
        is_another_task=True,
        only="identities",
    ),
    _other_forms(
        "fast-reid-roc",
        "tar@0.001",
        "TPR@FPR is the share of wrong pairs that are rejected when that share of matches is",
        "fast-reid",
    ),
    _other_forms(
        "recall-denominator",
        "recall@100p",
        "recall is a share of all queries that have a match, and not of the right best matches",
        "papers that count every wrong best match as a missed place",
    ),
    _other_forms(
        "auc-form",
        "auc",
        "AUC is another area than VPR-Bench's AUC-PR",
        "scikit-learn's average_precision_score and roc_auc_score, and papers that count recall otherwise",
    ),
    _other_forms(
        "one-percent-rounded-down",
        "recall@1%",
        "a hundredth of the gallery is rounded down to find the rank of recall@1%",
        "CVM-Net's code for CVUSA",
    ),
    TIE_ORDER,
    convention(
        "radius",
        "a match lies within another radius",
        "most papers at 25 m, and the MSLS data set class, whose default is 10 m",
        {f"{metres} m": Variant.setting(radius=float(metres)) for metres in (5, 10, 25)},
        applies=when.has_a_radius,
    ),
    convention(
        "cutouts",
        "the cutouts of a panorama are ranked by another rule",
        "NetVLAD and Patch-NetVLAD, which keep the best of Tokyo 24/7's twelve, while others keep them all",
        {"all kept": Variant.setting(cutouts=1), "the best of 12 kept": Variant.setting(cutouts=12)},
        applies=lambda scorer, audited: audited.protocol.cutouts > 1 or has_panoramas(scorer.experiment),
    ),
    convention(
        "frame-tolerance",
        "another tolerance is used",
        "papers on Nordland, which allow 1, 2 or 10 frames",
        {
            count(frames, "frame"): Variant.setting(tolerance=float(frames))
            for frames in (0, 1, 2, 3, 5, 10, 20, 25)
        },
        applies=lambda scorer, audited: audited.protocol.tolerance is not None,
        is_another_task=True,
    ),
    convention(
        "one-per-id",
        "the figures are a mean over galleries of one random image per id",
        "VehicleID's papers, which average ten such galleries",
        Variant.setting(gallery="one-per-id"),
        applies=when.has_several_matches,
        only="identities",
        is_costly=True,
        is_another_task=True,
    ),
    convention(
        "reranking-form",
        "the declared re-ranking takes another form",
        "torchreid, fast-reid and layumi's baseline, each with a form of its own",
        reranking_form(20, 6, 2) | reranking_form(20, 6, 4) | TOOLBOX_RERANKINGS,
        applies=(
            lambda scorer, audited: (
                audited.protocol.rerank and audited.protocol.rerank_with[:3] == Reranking()[:3]
            )
        ),
        is_costly=True,
    ),
)
