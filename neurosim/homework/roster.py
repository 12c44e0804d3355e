"""The students of a class, and the seed and file name that derive from each id."""

import hashlib
import ntpath
import re
import unicodedata
from typing import NamedTuple

from neurosim.data import Table, read_table
from neurosim.errors import InputError, format_names
from neurosim.files import PathLike

MAX_STUDENTS = 2_000
SUMMARY_FILE_NAME = "summary.html"
_MAX_STEM_BYTES = 100
# Column names in order of preference.
_ID_COLUMNS = (
    *("id", "student id", "student number", "student no", "id number", "matriculation number"),
    *("sid", "user id", "学号", "username", "login", "email", "email address"),
)
_NAME_PART_COLUMNS = (
    ("first name", "given name"),
    ("last name", "surname", "family name"),
)
_FULL_NAME_COLUMNS = ("full name", "name", "student name", "student", "姓名")


class Student(NamedTuple):
    """A row of the roster. `name` is "" if the roster has no names."""

    id: str
    name: str

    @property
    def file_stem(self) -> str:
        """The id as a portable file name, with each unsafe character percent-encoded."""
        stem = re.sub(r"^[.-]|[^\w.@+-]", lambda match: _percent_encode(match[0]), self.id)
        if ntpath.isreserved(f"{stem}.html") or f"{stem}.html".casefold() == SUMMARY_FILE_NAME:
            stem = _percent_encode(stem[0]) + stem[1:]
        if len(stem.encode()) > _MAX_STEM_BYTES:
            return f"{stem[:20]}~{hashlib.sha256(self.id.encode()).hexdigest()[:16]}"
        return stem

    def derive_seed(self, class_seed: int) -> int:
        """Return the seed of the student's sheet. It is independent of the other students."""
        digest = hashlib.sha256(f"{class_seed}:{normalize_id(self.id)}".encode()).digest()
        return int.from_bytes(digest[:6])


def normalize_id(student_id: str) -> str:
    """Return `student_id` for comparison. Like some file systems, it ignores letter case."""
    return unicodedata.normalize("NFKC", student_id).strip().casefold()


def read_roster(path: PathLike) -> list[Student]:
    """Return the students in the table at `path`, in its order.

    Raises
    ------
    InputError
        If the table is unreadable or has no id column, or an id is empty or repeated.
    """
    table = read_table(path, header=True)
    if (id_index := _find_column(table, _ID_COLUMNS)) is None:
        raise InputError(
            f"{path} has no id column among {format_names(map(repr, table.names))}",
            "start the roster with a header such as `id,name`",
        )
    if len(table) > MAX_STUDENTS:
        raise InputError(f"{path} has {len(table):,} students, but the limit is {MAX_STUDENTS:,}")
    name_indices = [_find_column(table, names) for names in _NAME_PART_COLUMNS]
    if None in name_indices:
        name_indices.insert(1, _find_column(table, _FULL_NAME_COLUMNS))
    students, rows_by_id = [], dict[str, int]()
    for row, student_id in enumerate(table.get_cells(id_index)):
        location, cells = table.format_location(row, id_index), table.get_row(row)
        if not student_id:
            raise InputError(f"{location}: the id is empty", "enter an id or remove the row")
        if (first_row := rows_by_id.setdefault(normalize_id(student_id), row)) != row:
            raise InputError(
                f"{location}: the id {student_id!r} is also on line {table.lines[first_row]}",
                "give each student a unique id",
            )
        name = " ".join(cells[index] for index in name_indices if index is not None)
        students.append(Student(student_id, " ".join(name.split())))
    return students


def _find_column(table: Table, candidates: tuple[str, ...]) -> int | None:
    """Return the index of the first of `candidates` in `table`, ignoring case and punctuation."""
    names = [re.sub(r"[\W_]", "", normalize_id(name)) for name in table.names]
    keys = (candidate.replace(" ", "") for candidate in candidates)
    return next((names.index(key) for key in keys if key in names), None)


def _percent_encode(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
