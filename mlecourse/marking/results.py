"""Mark one student's submission, from the uploaded files to a result."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..sheets.feedback import Verdict
from .marker import Marker, Outline
from .runner import Run, Runner
from .submissions import Submission, Upload
from .written import Marks, WrittenAnswer

MAX_NOTEBOOKS = 30  # A student may hand in the whole folder of exercises.
EXCERPT = 120  # Characters of an answer or an error that fit on a line of the report.
MAX_ERRORS = 10  # Later ones mostly follow from the first.
QUESTION = re.compile(rb'"question": ("(?:[\w ./-]|\\u[0-9a-f]{4}){1,100}")')
PACKED_KEY = re.compile(rb"""(questions ?= ?\\?["'])([A-Za-z0-9+/=]{40,})""")


@dataclass(frozen=True)
class Result:
    """How one notebook did. `typed` is the id in it.

    `versions` counts the student's notebooks of this sheet, and `waiting` the written answers in
    all of them that have no mark yet.
    """

    student: str
    name: str
    late: bool
    status: str
    file: str = ""
    typed: str = ""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    written: list[WrittenAnswer] = field(default_factory=list)
    versions: int = 1
    waiting: int = 0

    @property
    def score(self) -> float:
        """The marks so far."""
        return sum(verdict.marks for verdict in self.verdicts.values())

    @property
    def answered(self) -> int:
        """How many questions have an answer, right or not."""
        return len(self.verdicts) - len(self.questions("blank"))

    @property
    def judged(self) -> bool:
        """False if the solution failed for this id. The cause is for the instructor alone."""
        return not self.status.startswith("not judged")

    @property
    def in_doubt(self) -> bool:
        """Whether the work may be worth more than its score."""
        return self.status != "ok" or bool(self.waiting or self.questions("unreadable"))

    @property
    def withheld(self) -> bool:
        """Whether the score is a 0 that the work may not have earned, and so is no grade."""
        return not self.score and (self.in_doubt or self.versions > 1)

    def questions(self, status: str) -> list[str]:
        """The questions whose verdict is this."""
        return [name for name, verdict in self.verdicts.items() if verdict.status == status]

    def merged(self, marks: Marks) -> "Result":
        """With the instructor's marks and comments on the written answers."""
        verdicts = dict(self.verdicts)
        for answer in self.written:
            mark, comment = marks.get(answer.ref, (None, ""))
            if mark is not None and mark > answer.out_of:
                where = f"{self.student}, question {answer.question}"
                raise ValueError(f"marking.csv, {where}: {mark:g} is more than {answer.out_of:g}.")
            verdicts[answer.question] = replace(
                verdicts[answer.question],
                status="written" if mark is None else "marked",
                marks=mark or 0,
                message=comment,
                answer=answer.as_typed,
            )
        return replace(self, verdicts=verdicts)

    def brief(self) -> "Result":
        """Without the long texts, for keeping a whole class in memory."""
        verdicts = {
            question: replace(verdict, answer=verdict.answer[:EXCERPT], message="", latex="")
            for question, verdict in self.verdicts.items()
        }
        return replace(self, verdicts=verdicts, errors=[], written=[])


def mark(submission: Submission, sheet: Outline, runner: Runner, marker: Marker) -> list[Result]:
    """A result for each notebook, or one that says why there is none."""
    blank = Result(submission.student, submission.name, submission.late, "")
    if not submission.notebooks:
        kinds = sorted({upload.path.suffix[1:10].upper() or "?" for upload in submission.uploads})
        return [replace(blank, status=f"not a notebook: {', '.join(kinds) or 'no'} file")]
    if len(submission.notebooks) > MAX_NOTEBOOKS:
        return [replace(blank, status=f"too many notebooks: the limit is {MAX_NOTEBOOKS}")]
    return [
        _judged(replace(blank, file=u.path.name), _run(u, sheet, runner), sheet, marker)
        for u in submission.notebooks
    ]


def best(results: Sequence[Result], marks: Marks) -> Result:
    """The best of a student's notebooks, written marks included. Of equal ones, the last."""
    merged = [result.merged(marks) for result in results]
    versions = [r for r in merged if not r.status.startswith("wrong sheet")]
    waiting = {(q, r.verdicts[q].answer) for r in versions for q in r.questions("written")}
    winner = max(reversed(versions or merged), key=merit)
    return replace(winner, versions=len(versions), waiting=len(waiting))


def merit(result: Result) -> tuple[float, int, bool]:
    """What makes one result better than another."""
    return result.score, result.answered, result.status == "ok"


def _run(upload: Upload, sheet: Outline, runner: Runner) -> Run:
    try:
        # A practice copy carries its key, which marking has no use for.
        return runner.run(PACKED_KEY.sub(rb"\1", upload.read()), sheet.trials)
    except ValueError as error:
        return Run(str(error))


def _judged(blank: Result, run: Run, sheet: Outline, marker: Marker) -> Result:
    try:
        marked, texts = marker.judge(sheet, run.records)
    except (ValueError, TimeoutError) as error:
        return replace(blank, status=f"not judged: {error}")
    # A slip in a question's name, or a question that was renamed after the sheet went out.
    named = {json.loads(found[1]) for line in run.records if (found := QUESTION.search(line))}
    strays = [f"no question is named {name!r}" for name in sorted(named - {*sheet.marks})]
    errors = [*run.errors, *strays][:MAX_ERRORS]
    result = replace(blank, typed=marked.student, verdicts=marked.verdicts, errors=errors)
    written = [
        WrittenAnswer(result.student, result.name, question, texts[question], sheet.marks[question])
        for question in result.questions("written")
    ]
    status = run.status
    if marked.other_sheet and not result.answered:
        status = f"wrong sheet: {marked.other_sheet}"
    elif status == "ok" and errors:
        # Nothing here can tell the student's error from one that another Python would not raise.
        safe = len(written) + len(result.questions("right"))
        if safe < min(max(run.attempts, result.answered, 1), len(sheet.marks)):
            status = f"errors, first {errors[0][:EXCERPT]}"
    elif status == "ok" and not run.records:
        status = "wrong sheet: it opens none"
    return replace(result, status=status, written=written)
