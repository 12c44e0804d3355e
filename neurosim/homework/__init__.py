"""Homework for a class: a form for each student on a roster, and the grading of their answer files.

`roster` reads the students, and `form` writes their sheets and the key. `submissions` reads the
answer files, `grading` assigns them to students, and `feedback` writes the results. `output` writes
files without replacing the user's own.
"""

from neurosim.homework.feedback import format_summary, write_results
from neurosim.homework.form import write_sheets
from neurosim.homework.grading import grade_class
from neurosim.homework.roster import read_roster
from neurosim.homework.submissions import list_answer_files

__all__ = [
    "format_summary",
    "grade_class",
    "list_answer_files",
    "read_roster",
    "write_results",
    "write_sheets",
]
