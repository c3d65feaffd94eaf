"""Coordinates that do not mean what their columns say.

Degrees in the easting and northing columns put a whole city within 25 "metres", and metres under `lat` and
`lon` scatter it. A stray (0, 0) makes every other such row a match, and a zero on one axis loses a row's
matches. Axes may be swapped on one side or in some rows, and a city that straddles two UTM zones has two
origins. These are errors, repaired where the table holds what that takes. All zeros mean no coordinates. A
radius that covers most of the gallery, as with kilometres or radians, is a warning. Blank positions, and a
gallery with far fewer night images than the queries have, are notes.

Further notes say how the ground truth was read: lists of matches that count rows from 1, run past the end of
the gallery or are a band of frames, and a threshold that is not a number of frames. If nothing shows whether
lists count from 0 or from 1, and the figures differ, the audit stops, gives both, and asks for `--first-row`.
It asks for `--sequence-rule` in the same way when each side may have numbered its sequences by itself.

Remedy: give `lat` and `lon` in decimal degrees, or `easting` and `northing` in metres within one zone, and
leave unknown positions blank.
"""
