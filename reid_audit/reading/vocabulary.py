"""What the name of a file, a bundle's key, a keyword or a setting says about the part that it plays."""

import re
from dataclasses import dataclass

from reid_audit.reading.columns import canonical_column


def _lookup(words: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, spellings in words.items() for word in spellings.split()}


# "test" is the gallery beside a query set, and everything without one.
_SIDES = _lookup(
    {
        "query": "query queries q qry probe probes",
        "gallery": "gallery g gal database db reference references ref",
        "multi-query": "mquery multiquery mq",
        "train": "train training",
        "test": "test",
    }
)
_PARTS = _lookup(
    {
        "features": "f feat feats feature features fea desc descs descriptor descriptors emb embs embed "
        "embeds"
        " embedding embeddings vectors vecs",
        "distances": "dist dists distmat distance distances distmatrix distancematrix",
        "similarities": "sim sims simmat similarity similarities similaritymatrix simmatrix",
        "scores": "score scores scorematrix scoremat",
        "image": "name names imgs",
        "table": "table metadata meta",
    }
)
MATRICES = ("distances", "similarities", "scores")
_QUERY_COUNTS = {"numquery", "numqueries", "nquery", "nqueries", "numq", "nq", "querynum", "querycount"}
_FILLERS = {"all", "list", "set", "mat", "matrix", "array", "arr", "data", "info", "split", "val", "eval"}
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+")


@dataclass(frozen=True)
class Meaning:
    side: str | None
    # "features", one of `MATRICES`, "num_query", "table", or a column such as "id".
    part: str | None
    # The words that mean nothing, such as a model's name.
    other_words: tuple[str, ...] = ()


def meaning_of(name: str) -> Meaning:
    words = [word.lower() for word in _WORD.findall(re.sub(r"(?i)multi[-_ ]?query", "mquery", name))]
    if "".join(words) in _QUERY_COUNTS:
        return Meaning(None, "num_query")
    words = [piece for word in words for piece in _unglued(word) if piece not in _FILLERS]
    sides = [_SIDES[word] for word in words if word in _SIDES]
    side = min(sides, key=list(_SIDES.values()).index, default=None)
    rest = [word for word in words if word not in _SIDES]
    part = _part("".join(rest))
    if part is None:
        # Of `image_features` or `label_names`, the array that could be scored is the likelier reading.
        found = [each for word in rest if len(word) > 1 and (each := _part(word))]
        part = min(
            found, key=lambda each: (each not in MATRICES, each != "features", each == "id"), default=None
        )
        rest = [word for word in rest if not (len(word) > 1 and _part(word))]
    else:
        rest = []
    return Meaning(None if part in MATRICES else side, part, tuple(rest))


def _part(word: str) -> str | None:
    return _PARTS.get(word) or canonical_column(word) or canonical_column(word.removesuffix("s"))


def _unglued(word: str) -> list[str]:
    """`qf` and `galleryfeats` as two words."""
    if word not in _SIDES and not _part(word):
        for side in _SIDES:
            if word.startswith(side) and _part(word[len(side) :]):
                return [side, word[len(side) :]]
    return [word]
