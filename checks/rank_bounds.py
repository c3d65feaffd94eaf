"""Ranks that cannot be, or that say nothing.

A claimed CMC that falls or exceeds 100% is an error, and so is one that was read one rank off. A rank
beyond the gallery that is left after ignoring is a note: every query scores there, and the compiled
evaluators of torchreid and fast-reid return leftovers from other queries.

Remedy: rank-k is `cmc[k - 1]`. Report only ranks well below the length of the shortest list.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import Finding, Result, Verdict, check, count, listing, note, passed, rank_of


@check("rank-bounds")
def short_lists(audited: Result, verdict: Verdict | None) -> Iterator[Finding]:
    ranks = sorted(
        {*audited.protocol.ranks, *filter(None, map(rank_of, verdict.claim.figures if verdict else ()))}
    )
    lengths = audited.ranking.length
    shortest = int(lengths[audited.matched].min())
    if beyond := [audited.task.rank_name.format(k) for k in ranks if k > shortest]:
        rows = np.flatnonzero(audited.matched & (lengths < ranks[-1]))
        yield note(
            f"For {count(rows.size, 'query')}, as few as {count(shortest, 'gallery image', 'are')} left "
            f"after ignoring, so {listing(beyond)} cannot fail.",
            "Report only ranks below the length of the shortest list.",
            rows,
        )
    else:
        yield passed(f"The shortest ranked list holds {count(shortest, 'image')}.")
