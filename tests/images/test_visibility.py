from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from reid_audit.errors import InputError
from reid_audit.images.visibility import measured_occlusion

NAN = float("nan")


def shares(root=Path(), **columns):
    table = {name: np.array(cells.split("|"), object) for name, cells in columns.items()}
    return measured_occlusion(table, root, "gallery.csv")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"occlusion": "0.5|0,25||1|NaN|-1"}, [0.5, 0.25, NAN, 1, NAN, NAN]),
        ({"Occlusion": "50%|0,5 %|0.3"}, [0.5, 0.005, 0.3]),
        ({"occlusion": "45|1|0"}, [0.45, 0.01, 0]),
        ({"occlusion": "TRUE|no"}, [1, 0]),
        ({"occlusion": "0.1", "fbox": "0 0 4 4", "vbox": "0 0 2 2"}, [0.1]),
        ({"occlusion": "|", "fbox": "[1, 2, 10, 20]|", "vbox": "[1, 2, 10, 5]|"}, [0.75, NAN]),
        ({"bbox": "100 50 10 20", "bboxVis": "100 50 5 20"}, [0.5]),
        ({"x1": "10", "y1": "10", "x2": "20", "y2": "30", "vis_bbox": "10 10 0 0"}, [1]),
        ({"bb_left": "3", "bb_top": "4", "bb_width": "5", "bb_height": "6", "visibility": "0.8"}, [0.2]),
        ({"frame": "1|1|1", "camera": "a|a|b", "fbox": "0 0 10 20|5 0 10 22|0 0 10 30"}, [0.5, 0, 0]),
    ],
)
def test_shares(columns, expected):
    assert shares(**columns) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"id": "1|2"},
        {"visibility": "0.5"},
        {"mask": "yes|no"},
        {"fbox": "0 0 10 20|5 0 10 22"},
        {"fbox": "500 500 10 20", "vbox": "0 0 10 10"},
        {"bbox": "10 20 50 100", "vis_bbox": "10 20 50 60"},
        {"frame": "1|1", "id": "7|7", "fbox": "0 0 10 20|5 0 10 22"},
    ],
)
def test_no_guessing(columns):
    assert shares(**columns) is None


@pytest.mark.parametrize("cells", ["0|1|2", "heavy", "0.2|0.3|45", "120%", "-0.2", "inf"])
def test_what_is_no_share_is_refused(cells):
    with pytest.raises(InputError, match=r"gallery\.csv.*occlusion"):
        shares(occlusion=cells)


@given(st.lists(st.tuples(*[st.integers(0, 9)] * 2, *[st.integers(1, 9)] * 2), min_size=2, max_size=6))
def test_people_in_one_frame_agree_with_painting_them(boxes):
    expected = []
    for x, y, width, height in boxes:
        canvas = np.zeros((20, 20))
        for left, top, across, down in boxes:
            canvas[top : top + down, left : left + across] += top + down > y + height
        expected.append((canvas[y : y + height, x : x + width] > 0).mean())
    assert shares(frame="|".join("1" * len(boxes)), fbox="|".join(map(str, boxes))) == pytest.approx(expected)


@pytest.mark.parametrize(("level", "suffix"), [(1, "png"), (255, "png"), (255, "jpg")])
def test_masks(tmp_path, level, suffix):
    for name, height in (("full", 40), ("seen", 10)):
        mask = np.zeros((40, 20), np.uint8)
        mask[:height, 5:15] = level
        Image.fromarray(mask).save(tmp_path / f"{name}.{suffix}")
    seen, full = f"seen.{suffix}", f"full.{suffix}"
    assert shares(tmp_path, mask=f"{seen}|{full}||absent") == pytest.approx([0.75, 0, NAN, NAN], nan_ok=True)
    assert shares(tmp_path, visible_mask=f"{seen}|{seen}", full_mask=f"{full}|{seen}") == pytest.approx(
        [0.75, 0]
    )
