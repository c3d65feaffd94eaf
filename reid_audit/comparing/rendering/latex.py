"""A comparison as a LaTeX table that needs only booktabs, and is plain ASCII."""

import re
import unicodedata

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import grid, sentences
from reid_audit.report.rendering.plain_text import printable

_COMMANDS = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    # After a line break, a bare [ or * would be read as its argument.
    **{each: f"{{{each}}}" for each in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **{
        each: f"\\{name}{{}}"
        for each, name in zip("ßøØłŁæÆ", ("ss", "o", "O", "l", "L", "ae", "AE"), strict=True)
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_MARKS = {"†": r"\dagger", "‡": r"\ddagger"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
# About how many characters fit across an article's page in this type.
_PAGE = 88


def render_latex(comparison: Comparison) -> str:
    lines = [f"% {escaped(each)}" for each in sentences.headline(comparison)]
    lines += [r"% Needs \usepackage{booktabs}.", r"\begin{table}"]
    lines.append(r"\centering\footnotesize\setlength{\tabcolsep}{4pt}")
    for table in grid.grids(comparison, _PAGE):
        lines += [*_tabular(table), r"\par\smallskip"]
    # A mark stays on the line of its explanation.
    notes = [
        escaped(each).replace(" ", "~", int(each[1] == " " and not each[0].isalpha()))
        for each in grid.notes(comparison)
    ]
    return "\n".join([*lines, r"\parbox{\linewidth}{\raggedright", *notes, "}", r"\end{table}"])


def _tabular(table: grid.Grid) -> list[str]:
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\toprule"]
    titles, rules, start = [""], "", 2
    for title, span in table.data_sets:
        titles.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(title)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    if rules:
        lines += [" & ".join(titles) + r" \\", rules]
    lines.append(" & ".join(["Method", *(escaped(each.title) for each in table.columns)]) + r" \\")
    room = _PAGE - sum(table.widths[1:])
    for block in table.blocks:
        lines.append(r"\midrule")
        for name, *figures in block:
            cells = [escaped(name.text), *map(_figure, figures)]
            # A name that would push the figures off the page stands on a line of its own.
            if len(name.text) > room:
                lines.append(rf"\multicolumn{{{len(cells)}}}{{l}}{{{cells[0]}}} \\")
                cells[0] = ""
            lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def escaped(text: str) -> str:
    """A character that pdfLaTeX's standard fonts lack is written as its code point."""
    spaced = re.sub("-(?=-)", "-\0", printable(text))
    return "".join(
        "{}" if each == "\0" else _character(each) for each in unicodedata.normalize("NFC", spaced)
    )


def _figure(cell: grid.Text) -> str:
    text = escaped(cell.text).replace("-", "$-$")
    text = rf"\textbf{{{text}}}" if cell.best else text
    return text + (rf"\rlap{{$^{{{_MARKS.get(cell.mark, cell.mark)}}}$}}" if cell.mark else "")


def _character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
