"""Times and distances as people read them."""

from datetime import UTC, datetime, timedelta

from reid_audit.support.wording import count

# Each unit is used from twice its size on.
_TIME_UNITS = (("years", 365.25 * 86400), ("days", 86400), ("h", 3600), ("min", 60))
# Further than any two places on Earth. Distances between cities that have their own coordinates are so.
_ANOTHER_AREA = 5e7


def moment(epoch_seconds: float) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=epoch_seconds):%Y-%m-%d %H:%M:%S} UTC"


def time_apart(seconds: float) -> str:
    if abs(seconds) < 0.5:
        return "same time"
    unit, size = next((each for each in _TIME_UNITS if abs(seconds) >= 2 * each[1]), ("s", 1))
    return f"{abs(seconds) / size:,.0f} {unit} {'later' if seconds > 0 else 'earlier'}"


def length(metres: float) -> str:
    if metres >= 999.5:
        return f"{metres / 1000:,.{int(metres < 9950)}f} km".replace(".0 ", " ")
    # Near a usual radius, a tenth of a metre decides what is a match.
    return f"{metres:.{int(metres < 30)}f} m".replace(".0 ", " ")


def metres_apart(metres: float) -> str:
    return "another area" if metres > _ANOTHER_AREA else f"{length(metres)} away"


def frames_apart(frames: float) -> str:
    if frames > _ANOTHER_AREA:
        return "another area"
    rounded = round(frames) if frames < 1000 else int(round(frames, -2))
    return f"{'about ' * (frames >= 1000)}{count(rounded, 'frame')} away"
