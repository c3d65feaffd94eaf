"""The errors for an experiment that lacks scores or labels, with the files that may be the reason."""

from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.reading.pieces import OTHER, Piece
from reid_audit.reading.roles import Roles
from reid_audit.support.wording import listing


def missing_part(problem: InputError, roles: Roles, pieces: list[Piece], is_bundle: bool) -> InputError:
    tables = [piece for piece in pieces if piece.part == OTHER and piece.is_table_file]
    if tables and not any(roles.side_tables):
        remedy = "Name yours, as in --column id=animal, or under [columns] in reid-audit.toml."
        return InputError(tables[0].where, "it has no known column, such as id or image", remedy)
    hint = " If the experiment is several files, give their folder." if is_bundle else ""
    return InputError(problem.source, problem.cause + _passed_over(pieces), problem.remedy + hint)


def nothing_to_score(path: Path, pieces: list[Piece]) -> InputError:
    others = [piece for piece in pieces if piece.part == OTHER and piece.is_array_file][:50]
    readable = [piece for piece in others if piece.problem is None]
    if len({piece.file for piece in others}) == 1 and len(readable) < len(others):
        # The reason why the file was refused helps more than "nothing found".
        return next(piece.problem for piece in others if piece.problem)
    shapes = [f"{piece.name} {getattr(piece.load(), 'shape', '')}" for piece in readable]
    found = f", only arrays whose names do not say what they are: {listing(shapes, 8)}" if shapes else ""
    return InputError(
        path,
        f"it holds no features and no matrix of distances{found}{_passed_over(pieces)}",
        "Save query_features.npy and gallery_features.npy beside query.csv and gallery.csv "
        "(reid_audit.save does), "
        'or name your files under [paths] in reid-audit.toml, as in query-features = "FILE:KEY".',
    )


def _passed_over(pieces: list[Piece]) -> str:
    """Names the damaged files, since one may be the reason for a missing part."""
    problems = [piece.problem for piece in pieces if piece.part == OTHER and piece.problem]
    return "".join(f"; {each.source} was passed over, as {each.cause}" for each in problems[:3])
