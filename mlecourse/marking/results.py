"""Mark one student's submission, from the uploaded files to a result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..sheets.feedback import Verdict
from .marker import Marker, Outline
from .runner import Run, Runner
from .submissions import Submission, Upload
from .written import WrittenAnswer

MAX_NOTEBOOKS = 30  # A student may hand in the whole folder of exercises.
PACKED_KEY = re.compile(rb"""(questions ?= ?\\?["'])[A-Za-z0-9+/=]{40,}""")


@dataclass(frozen=True)
class Result:
    """`typed` is the id in the notebook. `versions` counts the notebooks of this sheet."""

    student: str
    name: str
    late: bool
    status: str
    file: str = ""
    typed: str = ""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    versions: int = 1

    @property
    def score(self) -> float:
        return sum(verdict.marks for verdict in self.verdicts.values())

    @property
    def answered(self) -> int:
        return sum(verdict.status != "blank" for verdict in self.verdicts.values())

    def written(self) -> list[WrittenAnswer]:
        return [
            WrittenAnswer(self.student, self.name, question, verdict.answer, verdict.out_of)
            for question, verdict in self.verdicts.items()
            if verdict.status == "written"
        ]

    def merged(self, marks: Mapping[str, tuple[float | None, str]]) -> "Result":
        """With the instructor's marks and comments on the written answers."""
        verdicts = dict(self.verdicts)
        for answer in self.written():
            mark, comment = marks.get(answer.ref, (None, ""))
            if mark is not None and mark > answer.out_of:
                where = f"{self.student}, question {answer.question}"
                raise ValueError(f"marking.csv, {where}: {mark:g} is more than {answer.out_of:g}.")
            status = "written" if mark is None else "marked"
            verdict = verdicts[answer.question]
            verdicts[answer.question] = replace(
                verdict, status=status, marks=mark or 0, message=comment
            )
        return replace(self, verdicts=verdicts)

    def brief(self) -> "Result":
        """Without the long texts, for keeping a whole class in memory."""
        verdicts = {
            question: replace(verdict, answer=verdict.answer[:120], message="", latex="")
            for question, verdict in self.verdicts.items()
        }
        return replace(self, verdicts=verdicts, errors=[])


def mark(submission: Submission, sheet: Outline, runner: Runner, marker: Marker) -> Result:
    """Of several notebooks the best counts, and of equal ones the last."""
    blank = Result(submission.student, submission.name, submission.late, "")
    if not submission.notebooks:
        kinds = sorted({upload.path.suffix[1:10].upper() or "?" for upload in submission.uploads})
        return replace(blank, status=f"not a notebook: {', '.join(kinds) or 'no'} file")
    if len(submission.notebooks) > MAX_NOTEBOOKS:
        return replace(blank, status=f"too many notebooks: the limit is {MAX_NOTEBOOKS}")
    results = [_judged(blank, u, _run(u, sheet, runner), marker) for u in submission.notebooks]
    best = max(reversed(results), key=lambda r: (r.score, r.answered, r.status == "ok"))
    return replace(best, versions=sum(not r.status.startswith("wrong sheet") for r in results))


def _run(upload: Upload, sheet: Outline, runner: Runner) -> Run:
    try:
        # A practice copy carries its key, which marking has no use for.
        return runner.run(PACKED_KEY.sub(rb"\1", upload.read()), sheet.trials)
    except ValueError as error:
        return Run(str(error))


def _judged(blank: Result, upload: Upload, run: Run, marker: Marker) -> Result:
    result = replace(blank, status=run.status, file=upload.path.name, errors=run.errors)
    try:
        marked = marker.judge(run.records)
    except (ValueError, TimeoutError) as error:
        return replace(result, status=f"not judged: {error}")
    result = replace(result, typed=marked.student, verdicts=marked.verdicts)
    if marked.other_sheet and not result.answered:
        return replace(result, status=f"wrong sheet: {marked.other_sheet}")
    return result
