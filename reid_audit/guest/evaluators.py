"""Recognises an evaluator by the names of its parameters. `capture` and `probe` share this rule."""

import re
from functools import lru_cache
from typing import Dict, Iterable, List, NamedTuple, Optional

# The spellings of the two sides and of the scores. File names are read with the same words.
SIDE_WORDS = {
    "query": "query queries q qry probe probes prob",
    "gallery": "gallery galleries g gal gall database db reference references ref",
}
SCORE_WORDS = {
    "distances": "dist dists distmat distance distances distmatrix distancematrix",
    "similarities": "sim sims simmat similarity similarities similaritymatrix simmatrix",
    "scores": "score scores scorematrix scoremat",
    "features": "f feat feats feature features fea desc descs descriptor descriptors emb embs embed"
    " embeds embedding embeddings vectors vecs globalfeats",
}
# If a name holds two parts, the one listed first here is used: `camera_ids` are cameras, and `image_features`
# are features.
_PART_WORDS = {
    "indices": "indices index indexes inds idx idxs argsort order ranking rankings ranklist ranked"
    " predictions preds",
    **SCORE_WORDS,
    "positives": "gt gts gnd groundtruth positives pidx",
    "camera": "cam cams camera cameras cid cids",
    "clothes": "cloth clothes clothing outfit outfits",
    "sequence": "seq seqs sequence sequences tracklet tracklets",
    "id": "id ids pid pids vid vids label labels lbl lbls identity identities target targets person persons",
    "image": "path paths name names file files filename filenames fname fnames",
}
MATRICES = ("distances", "similarities", "scores")
# Each of these has one row per query, and orders the gallery.
RANKINGS = (*MATRICES, "indices")
LABELS = ("id", "camera", "clothes", "sequence")

_SIDES = {word: side for side, words in SIDE_WORDS.items() for word in words.split()}
_SIDES.update(p="query", r="gallery", test="gallery")
_PARTS = {word: part for part, words in _PART_WORDS.items() for word in words.split()}
_FILLERS = {"all", "list", "set", "mat", "matrix", "array", "arr", "img", "image", "np", "val"}
# These words change what a name means: `q_view_ids` are not the ids, and `dist_metric` is not a matrix.
_OTHER_THINGS = re.compile(
    r"(view|track|frame|colou?r|type|attr|attribute|modality|mask|vis|visibility|pseudo|cluster|logit|metric"
    r"|fn|func|mode|dir|loader|dim|size|num|n|len|count|thr|thresh|threshold|norm|use|is|good|junk|ap|an)s?"
)
_ABBREVIATIONS = re.compile(r"([qg])_?([lpyc])s?")
QUERY_COUNT = re.compile(r"(n|num|len)(q|query|queries)|query(num|count|len)")
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")


class Role(NamedTuple):
    """What a parameter takes."""

    # One of `RANKINGS` or `LABELS`, or "features", "image" (paths), "positives" or "num_query".
    part: str
    # "query" or "gallery". Features, labels and paths with no side are those of all the images.
    side: Optional[str] = None


@lru_cache(maxsize=None)
def role_of(name: str) -> Optional[Role]:
    """What a parameter or variable with this name holds, or None if the name does not say."""
    short = _ABBREVIATIONS.fullmatch(name.lower())
    if short:
        return Role("camera" if short.group(2) == "c" else "id", _SIDES[short.group(1)])
    spelled = re.sub(r"(?i)ground_?truth|^p_?idx$|positives_per_query", "gt", name)
    words = [word.lower() for word in _WORD.findall(spelled)]
    if QUERY_COUNT.fullmatch("".join(words)):
        return Role("num_query")
    words = [piece for word in words for piece in _unglued(word) if piece not in _FILLERS]
    if any(_OTHER_THINGS.fullmatch(word) for word in words):
        return None
    sides = [_SIDES[word] for word in words if word in _SIDES]
    side = "query" if "query" in sides else next(iter(sides), None)
    parts = {_PARTS[word] for word in words if word in _PARTS}
    part = next((each for each in _PART_WORDS if each in parts), None)
    if part is None:
        # A bare side, as in `query` or `r_list`, holds features.
        return Role("features", side) if len(words) == 1 and side else None
    if part in RANKINGS:
        # `q_g_dist` compares the sides. `q_q_dist` does not, and `q_idx` is a row number.
        return Role(part) if not sides or len(set(sides)) == 2 else None
    return Role(part) if part == "positives" else Role(part, side)


def roles_of(names: Iterable[str]) -> Dict[str, Role]:
    """The role of each parameter whose name says it. Of two with one role, the first has it."""
    roles: Dict[str, Role] = {}
    for name in names:
        role = role_of(name)
        if role and role not in roles.values():
            roles[name] = role
    return roles


def is_evaluator(roles: Iterable[Role]) -> bool:
    """Whether it takes something that ranks the gallery, and something that says which images match."""
    taken = set(roles)

    def for_both_sides(part: str) -> bool:
        is_joined = Role(part) in taken and Role("num_query") in taken
        return is_joined or (Role(part, "query") in taken and Role(part, "gallery") in taken)

    ranks = any(role.part in RANKINGS for role in taken) or for_both_sides("features")
    # `(predictions, gt)` and `(scores, gt)` fit every classifier's accuracy too.
    has_positives = Role("positives") in taken and (for_both_sides("features") or Role("distances") in taken)
    return ranks and (for_both_sides("id") or has_positives)


def takes_evaluators_arguments(names: Iterable[str]) -> bool:
    roles = roles_of(names)
    # Unlike `gt`, a classifier's labels are never called positives.
    has_positives = any(role.part == "positives" and "positives" in name for name, role in roles.items())
    return is_evaluator(roles.values()) or (has_positives and Role("indices") in roles.values())


def _unglued(word: str) -> List[str]:
    """`qf` as two words and `gallerycamids` as three. Any other word stays whole."""
    if word not in _SIDES and word not in _PARTS:
        for end in range(len(word) - 1, 0, -1):
            # Single letters start too many ordinary words, such as `grid`.
            if word[:end] in ("p", "r", "f") or (word[:end] not in _SIDES and word[:end] not in _PARTS):
                continue
            rest = _unglued(word[end:])
            if all(each in _PARTS or each in _FILLERS for each in rest):
                return [word[:end], *rest]
    return [word]
