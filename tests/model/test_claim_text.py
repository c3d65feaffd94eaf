import pytest

from reid_audit.errors import InputError
from reid_audit.model.claim import Claim


@pytest.mark.parametrize(
    ("written", "value", "last_digit"),
    [
        ({"mAP": "72.3"}, 0.723, 1e-3),
        ({"mAP": "72.30"}, 0.723, 1e-4),
        ({"MAP": "72,3 %"}, 0.723, 1e-3),
        ({"mAP": "0.178000"}, 0.178, 1e-6),
        ({"mAP": "0.9%"}, 0.009, 1e-3),
        ({"mAP": "0.9", "Rank@1": "2.5"}, 0.009, 1e-3),
        ({"mAP": "0.9", "top1": "1.0000001"}, 0.9, 1e-1),
    ],
)
def test_unit_and_precision_come_from_the_text(written, value, last_digit):
    figure = Claim.parse(written, "test").figures["mAP"]
    assert (figure.value, figure.last_digit) == pytest.approx((value, last_digit))


@pytest.mark.parametrize(
    "written", [{}, {"accuracy": "3"}, {"mAP": "nan"}, {"rank-0": "3"}, {"R1": "3", "rank-1": "4"}]
)
def test_unusable_claims_are_refused(written):
    with pytest.raises(InputError):
        Claim.parse(written, "test")
