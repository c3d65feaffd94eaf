"""Which returned number becomes which claimed figure."""

import json

from toolboxes import captured, note_in

CURVE = {"rank-1": "31.250%", "rank-5": "56.250%", "rank-10": "87.500%"}
MAP = {"mAP": "43.211%"}
# What the evaluator returns, the claim, and whether the report mentions numbers of unknown meaning.
CASES = [
    ("curve, x", CURVE | MAP, False),
    ("100 * x, 100 * curve", CURVE | MAP, False),
    ("100 * curve, x", CURVE | MAP, False),
    ("curve, [x - 0.1, x + 0.1, x], 24", CURVE | MAP, False),
    ("(curve, x), distmat", CURVE | MAP, False),
    ("curve, x, seconds", CURVE | MAP, True),
    ("curve, x, mINP", CURVE | MAP | {"mINP": "12.345%"}, False),
    ("{'cmc': curve, 'test_mAP': x, 'loss': seconds}", CURVE | MAP, True),
    ("{'all': {'mAP': x}, 'hard': {'mAP': mINP}}", MAP, True),
    ("{'mAP': round(100 * x, 1), 'R1': 31.2}", {"mAP": "43.2%", "rank-1": "31.2%"}, False),
    ("{1: 0.75, 5: 1.0}", {"rank-1": "75.000%", "rank-5": "100.000%"}, False),
    ("curve[[1, 4, 9]]", {"rank-1": "37.500%"}, False),
    ("x, seconds", None, True),
]


def test_the_claim_holds_what_is_named_and_no_guess():
    script = "curve, x, mINP, seconds = np.arange(5, 15) / 16.0, 0.432109, 0.12345, 0.0173\n"
    for at, (returned, _, _) in enumerate(CASES):
        script += f"def case{at}(distmat, q_pids, g_pids):\n    return {returned}\n"
        script += f"case{at}(cosine(qf, noisy(gf, {at})), q_pids, g_pids)\n"
    for folder, (returned, claim, is_mentioned) in zip(captured(script).folders, CASES, strict=True):
        path = folder / "claim.json"
        assert (json.loads(path.read_text()) if path.exists() else None) == claim, returned
        assert ("unknown meaning" in str(note_in(folder)["remarks"])) == is_mentioned, returned
