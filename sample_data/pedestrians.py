"""Draws pedestrians as surveillance cameras would crop them."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from .pen import Colour, Pen, canvas, developed, rgb, shade

SIZE = (64, 128)
_SKINS = ((246, 208, 177), (226, 176, 138), (190, 134, 94), (141, 94, 62), (98, 64, 44))
_HAIRS = ((28, 24, 24), (72, 46, 30), (128, 82, 42), (208, 172, 98), (172, 172, 176))
_LEGWEAR = ((44, 62, 108), (36, 36, 42), (176, 156, 116), (98, 130, 172), (96, 100, 106), (104, 52, 50))


@dataclass(frozen=True)
class Camera:
    wall: Colour
    ground: Colour
    # Multiplies red, green and blue.
    tint: tuple[float, float, float]


CAMERAS = {
    1: Camera((196, 192, 182), (150, 148, 144), (1.0, 1.0, 1.0)),
    2: Camera((186, 146, 124), (164, 154, 140), (1.06, 1.0, 0.92)),
    3: Camera((132, 164, 128), (160, 160, 150), (0.96, 1.02, 0.96)),
    4: Camera((158, 178, 198), (134, 138, 148), (0.94, 0.98, 1.06)),
}


@dataclass(frozen=True)
class Person:
    skin: Colour
    hair: Colour
    long_hair: bool
    # Hue, saturation and value.
    top: tuple[float, float, float]
    trim: Colour
    pattern: str
    legwear: Colour
    cut: str
    bag: str
    bag_colour: Colour
    half_width: float

    def shifted(self, hue: float) -> "Person":
        return replace(self, top=((self.top[0] + hue) % 1, *self.top[1:]))


def invent_person(random: np.random.Generator) -> Person:
    return Person(
        skin=_SKINS[random.integers(len(_SKINS))],
        hair=_HAIRS[random.integers(len(_HAIRS))],
        long_hair=random.random() < 0.4,
        top=(random.random(), random.uniform(0.35, 0.85), random.uniform(0.5, 0.95)),
        trim=rgb(random.random(), random.uniform(0, 0.4), random.uniform(0.75, 1)),
        pattern=str(random.choice(["plain", "stripes", "band", "jacket"])),
        legwear=_LEGWEAR[random.integers(len(_LEGWEAR))],
        cut=str(random.choice(["trousers", "trousers", "shorts", "skirt"])),
        bag=str(random.choice(["none", "backpack", "satchel"])),
        bag_colour=rgb(random.random(), random.uniform(0.3, 0.8), random.uniform(0.25, 0.7)),
        half_width=random.uniform(10, 13),
    )


def photograph(
    person: Person, camera: Camera, light: float, hidden: float, random: np.random.Generator
) -> Image.Image:
    """`hidden` is the share of the person's height that lies behind a fence."""
    image = canvas(SIZE, camera.wall)
    _scenery(Pen(image, 32), camera, random)
    pen = Pen(image, random.uniform(28, 36), random.uniform(1, 6), random.uniform(0.93, 1.01))
    stride, from_behind = random.uniform(-1, 1), random.random() < 0.35
    pen.oval(shade(camera.ground, 0.75), 0, 118, 19, 4)
    _legs(pen, person, stride)
    _body(pen, person, stride, from_behind)
    _head(pen, person, from_behind)
    _bag(pen, person, from_behind)
    if hidden:
        _fence(pen, 119 - 116 * hidden, random)
    return developed(image, SIZE, np.multiply(camera.tint, light), random)


def _scenery(pen: Pen, camera: Camera, random: np.random.Generator) -> None:
    horizon = random.uniform(45, 90)
    for left in random.uniform(-50, 30, 3):
        colour = shade(camera.wall, random.uniform(0.6, 1.25))
        pen.box(colour, left, random.uniform(-20, 25), left + random.uniform(8, 22), horizon)
    pen.box(camera.ground, -32, horizon, 32, 128)
    slope = random.uniform(-9, 9)
    for y in np.arange(horizon + 8, 135, 14):
        pen.limb(shade(camera.ground, 0.86), 0.8, -34, y - slope, 34, y + slope)


def _legs(pen: Pen, person: Person, stride: float) -> None:
    half = person.half_width
    for side in (-1, 1):
        hip, foot = side * half * 0.48, side * (4 + 9 * abs(stride))
        knee, ankle = (hip + foot) / 2 + 2 * stride, 113 + 2.5 * side * stride
        cloth = shade(person.legwear, 1 + 0.08 * side)
        shin = (cloth, 8.5) if person.cut == "trousers" else (person.skin, 6.5)
        pen.limb(*shin, hip, 68, knee, 90, foot, ankle - 2)
        if person.cut != "skirt":
            pen.limb(cloth, half * 0.95, hip, 66, knee, 86)
        pen.oval((34, 32, 34), foot + 1.5 * stride, ankle + 2, 5.5, 3)
    if person.cut == "skirt":
        pen.shape(person.legwear, 1 - half, 62, half - 1, 62, half + 4, 92, -half - 4, 92)


def _body(pen: Pen, person: Person, stride: float, from_behind: bool) -> None:
    half, top = person.half_width, rgb(*person.top)
    for side in (-1, 1):
        elbow, hand = side * (half + 4), side * (half + 4 + 4 * side * stride)
        forearm = top if person.pattern == "jacket" else person.skin
        pen.limb(shade(forearm, 0.88), 5, elbow, 46, hand, 62)
        pen.limb(shade(top, 0.88), 6.5, side * (half - 1), 29, elbow, 45)
        pen.oval(person.skin, hand, 65, 2.6, 3.2)
    pen.box(top, -half, 25, half, 66, radius=4)
    if person.pattern == "stripes":
        for y in range(32, 62, 8):
            pen.box(person.trim, -half, y, half, y + 2.5)
    elif person.pattern == "band":
        pen.box(person.trim, -half, 37, half, 45)
    elif person.pattern == "jacket" and not from_behind:
        pen.box(person.trim, -3, 26, 3, 66)


def _head(pen: Pen, person: Person, from_behind: bool) -> None:
    if person.long_hair:
        pen.box(person.hair, -8.5, 8, 8.5, 31 if from_behind else 26, radius=4)
    if not (person.long_hair and from_behind):
        pen.limb(shade(person.skin, 0.9), 5.5, 0, 20, 0, 26)
    pen.oval(person.hair, 0, 11.5, 8, 8.5)
    if not from_behind:
        pen.oval(person.skin, 0, 15.5, 6.3, 7)
        for x in (-2.5, 2.5):
            pen.oval((48, 36, 34), x, 14.5, 0.8, 0.9)


def _bag(pen: Pen, person: Person, from_behind: bool) -> None:
    half, colour = person.half_width, person.bag_colour
    if person.bag == "satchel":
        side = -1 if from_behind else 1
        pen.limb(colour, 2, -side * (half - 4), 26, side * half, 60)
        pen.box(colour, side * half - 6, 58, side * half + 6, 72, radius=2)
    elif person.bag == "backpack" and from_behind:
        pen.box(colour, -7.5, 31, 7.5, 55, radius=4)
        pen.box(shade(colour, 1.3), -5, 44, 5, 52, radius=1)
    elif person.bag == "backpack":
        for side in (-1, 1):
            pen.limb(colour, 2.5, side * (half - 4), 26, side * (half - 2), 48)


def _fence(pen: Pen, top: float, random: np.random.Generator) -> None:
    paint = rgb(random.uniform(0.05, 0.35), 0.45, random.uniform(0.4, 0.6))
    pen.box(shade(paint, 0.55), -45, top + 2, 45, 140)
    for left in np.arange(random.uniform(-54, -45), 45, 9):
        pen.box(shade(paint, random.uniform(0.9, 1.1)), left, top, left + 7.5, 140, radius=1)
