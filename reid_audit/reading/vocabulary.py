"""What the name of a file, a bundle's key, a keyword or a setting says about the part that it plays."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from reid_audit.formats.tables.columns import SIDE_COLUMNS, canonical_column
from reid_audit.guest.evaluators import MATRICES as MATRICES
from reid_audit.guest.evaluators import QUERY_COUNT, SCORE_WORDS, SIDE_WORDS


def _words(text: str) -> set[str]:
    return set(text.split())


def _lookup(words: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, spellings in words.items() for word in spellings.split()}


# If a name holds two sides, as `test_query` does, the one that is listed first here is used.
_SIDES = _lookup(
    {
        "multi-query": "mquery mq",
        **SIDE_WORDS,
        "train": "train training",
        "test": "test testing",
    }
)
_PARTS = _lookup(
    {
        **SCORE_WORDS,
        "image": "name names imgs filelist",
        "id": "target targets vid vids",
        "rows": "rows idx index indices",
        "table": "table metadata meta",
        "positives": "gt positives",
        "threshold": "threshold posdistthr",
        "utm": "utm utms",
        "coordinates": "coordinates coords gps",
        "latlon": "latlon",
        "lonlat": "lonlat",
    }
)
SCORES = ("features", *MATRICES)
_LABEL_PARTS = ("id", "camera", *SIDE_COLUMNS, "num_query")
GROUND_TRUTH = ("positives", "threshold")
# The columns of an N x 2 array of positions. Plain `coordinates` are metres until their values say otherwise.
AXES = {
    "utm": ("easting", "northing"),
    "coordinates": ("easting", "northing"),
    "latlon": ("lat", "lon"),
    "lonlat": ("lon", "lat"),
}
# Too short, or too common, to mean anything beside other words.
_ONLY_ALONE = {"f", "vid", "target", "rows", "idx", "index", "indices", "threshold"}
# Beside a word for another part, these add nothing: `camera_ids` are cameras.
_GENERAL = ("id", "coordinates")
# The variables of layumi's evaluator.
_ABBREVIATIONS = {"ql": "q label", "gl": "g label", "qc": "q cam", "gc": "g cam"}
_PHRASES = {
    r"(?i)multi[-_ ]?query": "mquery",
    r"(?i)ground[-_ ]?truth|(?<![a-z])p_?idx|positives_per_query": " gt ",
    r"(?i)lat[-_ ]?(?:long?|lng)s?(?![a-z])": " latlon ",
    r"(?i)(?:long?|lng)[-_ ]?lats?(?![a-z])": " lonlat ",
    # NetVLAD's structure holds both sides, whatever its name says.
    r"^dbStruct/": "",
    r"ImageFns$": "_names",
    # Patch-NetVLAD calls the database its index.
    r"imageNames_index": "names_gallery",
    r"(?<![a-z])index(?=.globalfeats)": "gallery",
}
_FILLERS = _words("all list set mat matrix array arr data info split val eval msls")
# Words that change what a name means: `query_track_ids` are not the ids.
_NOT_SCORES = {"tsne", "umap", "pos", "positional", "logits", "centers", "centroids", "qq", "gg", "topk"}
# What training writes, and what a model predicts.
_OUTPUTS = _NOT_SCORES | _words(
    "per report changes log history loss losses metrics ap stats"
    " ranked ranking top pred preds predicted prediction predictions pseudo cluster clusters"
)
_ATTRIBUTES = _words(
    "track tracks frame frames"
    " view views viewid color colour type attr attribute attributes modality keypoint keypoints"
)
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+|[^\x00-\x7f]+")


@dataclass(frozen=True)
class Meaning:
    side: str | None
    # "features", one of `MATRICES`, "num_query", "rows", "table", or a column such as "id".
    part: str | None
    # The words that mean nothing, such as a model's name.
    other_words: tuple[str, ...] = ()

    @property
    def is_vague(self) -> bool:
        """Whether it says nothing, or has words that are not understood."""
        return bool(self.other_words) or not (self.side or self.part)

    @property
    def names_labels(self) -> bool:
        """Whether it names a side or a column of labels, as `query_info` and `cameras` do."""
        is_named = self.side in ("query", "gallery") or self.part in _LABEL_PARTS
        return is_named and self.part not in SCORES and not self.is_output

    @property
    def is_output(self) -> bool:
        """Whether it names something that a model or its training made, such as `pred_labels`."""
        return not (_NOT_SCORES if self.part in SCORES else _OUTPUTS).isdisjoint(self.other_words)

    @property
    def is_something_else(self) -> bool:
        return self.is_output or (self.part not in SCORES and not _ATTRIBUTES.isdisjoint(self.other_words))


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning:
    spelled = _ABBREVIATIONS.get(name, name)
    for phrase, word in _PHRASES.items():
        spelled = re.sub(phrase, word, spelled)
    words = [word.lower() for word in _WORD.findall(spelled)]
    if QUERY_COUNT.fullmatch("".join(words)):
        return Meaning(None, "num_query")
    if (column := canonical_column(name.removesuffix("s"))) in SIDE_COLUMNS:
        return Meaning(None, column)
    words = [piece for word in words for piece in _unglued(word) if piece not in _FILLERS]
    sides = [_SIDES[word] for word in words if word in _SIDES]
    side = min(sides, key=list(_SIDES.values()).index, default=None)
    rest = [word for word in words if word not in _SIDES]
    if part := _part("".join(rest)):
        rest = []
    else:
        after_side = {word for before, word in pairwise(words) if before in _SIDES}
        telling = [word for word in rest if word not in _ONLY_ALONE or (word == "f" and word in after_side)]
        found = {word: each for word in telling if (each := _part(word))}
        # `image_features` are features, `camera_labels` cameras, and `coords_utm` metres.
        part = min(
            found.values(),
            key=lambda each: (
                each not in MATRICES,
                each != "features",
                each == "positives",
                each in _GENERAL,
            ),
            default=None,
        )
        # `camera_gps` says where the cameras are, not which took each image.
        rest = [word for word in rest if word not in found or (found[word] in AXES and part not in AXES)]
    if part not in MATRICES:
        return Meaning(side, part, tuple(rest))
    # Re-ranking also takes distances within a side, as `q_q_dist`.
    within = "train" in sides or len(sides) > len(set(sides))
    return Meaning(None, part, (*rest, "qq") if within else tuple(rest))


def column_name(name: str) -> str:
    """What an array is called as a column: its name without the side, so `view` for `query_view`."""
    words = [word.lower() for word in _WORD.findall(name)]
    return "_".join(word for word in words if word not in _SIDES)


def _part(word: str) -> str | None:
    return _PARTS.get(word) or canonical_column(word) or canonical_column(word.removesuffix("s"))


def _unglued(word: str) -> list[str]:
    """`qf` and `galleryfeats` as two words."""
    if word not in _SIDES and not _part(word):
        for side in _SIDES:
            if word.startswith(side) and _part(word[len(side) :]):
                return [side, word[len(side) :]]
    return [word]
