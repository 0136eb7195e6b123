"""Labels and responses: which are scored, and which categories they name."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from wuglab.data.arrays import NO_RESPONSE, Flags, Integers
from wuglab.data.feedback import refuse_feedback_as_labels, with_feedback
from wuglab.data.keys import in_categories, keyed, note_swapped_keys, refuse_unkeyed
from wuglab.data.layout import TASKS
from wuglab.data.names import Names, key
from wuglab.data.rows import Rows
from wuglab.data.trials import UNANSWERED
from wuglab.errors import InputError, listed

# With fewer responses than this, a label that nobody gave back is no sign of a mistake.
_ENOUGH_RESPONSES = 50
_OTHER_TASK = "not a classification trial"
_RARELY = 20  # times rarer among the responses than among the labels

_STRAY_RESPONSE = (
    "If it is a key or a button, map it with --keys KEY=CATEGORY,... If it stands for no answer, "
    "use --score-when 'COLUMN!=VALUE'."
)

LIKE_SHOWN = re.compile(r"(is_?|show_?|has_?)?(labell?ed|feedback|shown|supervised)(_?(shown|on))?")


class Answers(NamedTuple):
    labels: Names  # among the categories
    scored: Names  # likewise
    given: Names  # every response, scored or not
    chosen: Integers  # those of classification trials, among the categories
    truth: Names
    unscored: pd.Series  # each row's reason, if it is not scored


def read_answers(rows: Rows, columns: dict[str, list[str]], people: Names) -> Answers:
    layout = rows.layout
    written, pressed, truth = (
        rows.names(columns[role], valid=layout.categories)
        for role in ("label", "response", "truth")
    )
    shown = rows.passing(layout.labeled_when)
    labels, given, unkeyed = only_on(written, shown), pressed, np.zeros(len(rows), dtype=bool)
    refuse_feedback_as_labels(rows, columns["label"], labels)
    if layout.keys:
        given, unkeyed = keyed(rows, pressed)
        labels, truth = in_categories(rows, "label", labels), in_categories(rows, "truth", truth)
    unscored = reasons_unscored(rows, columns, given)
    scored = unscored.isna().to_numpy()
    # On a row that is not scored, an unknown key matters only if it would pass for a category.
    refuse_unkeyed(rows, pressed, unkeyed & (scored | (given.among(layout.categories).codes >= 0)))
    responses = only_on(given, scored)
    categories = categories_of(rows, labels, responses)
    labels, responses = labels.among(categories), responses.among(categories)
    classified = (unscored != _OTHER_TASK).to_numpy()
    if layout.feedback:
        if not columns["response"]:
            raise InputError("--feedback needs the responses: add --columns response=COLUMN.")
        labels = with_feedback(rows, labels, given.among(categories), shown & classified)
    elif layout.keys:
        note_swapped_keys(rows, people, labels, responses)
    if not layout.labeled_when and not layout.feedback and (labels.codes >= 0).all():
        _note_labels_perhaps_unseen(rows, columns["label"][0])
    chosen = np.where(classified, given.among(categories).codes, NO_RESPONSE)
    return Answers(labels, responses, respelled(given, categories), chosen, truth, unscored)


def _note_labels_perhaps_unseen(rows: Rows, column: str) -> None:
    """A column of right answers is filled whether or not people saw them."""
    flags = [header for header in rows.shared_headers if LIKE_SHOWN.fullmatch(key(header))]
    flags = [header for header in flags if len(rows.names([header]).names) == 2]
    if flags or key(column) != "label":
        rows.note(
            f"Every trial is read as showing its {column}. If some did not, add "
            f"--labeled-when '{[*flags, 'COLUMN'][0]}=VALUE'."
        )


def only_on(names: Names, wanted: Flags) -> Names:
    """The other rows become empty, and names that only they had go."""
    codes = np.where(wanted, names.codes, NO_RESPONSE)
    used = np.bincount(codes + 1, minlength=len(names.names) + 1)[1:]
    return Names(codes, names.names).among([names.names[code] for code in np.flatnonzero(used)])


def respelled(found: Names, categories: list[str]) -> Names:
    spellings = {key(name): name for name in categories}
    return Names(found.codes, [spellings.get(key(name), name) for name in found.names])


def reasons_unscored(rows: Rows, columns: dict[str, list[str]], answers: Names) -> pd.Series:
    """Why each row is not scored, if it is not."""
    tasks = rows.names(columns["task"], valid=())
    known = tasks.among(list(TASKS)).codes
    unknown = (tasks.codes >= 0) & (known < 0)
    if unknown.any():
        raise InputError(
            f"{rows.place(unknown.argmax())}: the task '{tasks.names[tasks.codes[unknown][0]]}' is "
            f"not one of {listed(TASKS)}. If that column means something else, add --columns task= "
            "and pick the trials to score with --score-when."
        )
    reasons = {
        _OTHER_TASK: known > TASKS.index("classify"),
        f"left out by {listed(rows.layout.score_when)}": ~rows.passing(rows.layout.score_when),
        UNANSWERED: answers.codes < 0,
    }
    codes = np.select(list(reasons.values()), range(len(reasons)), -1)
    return pd.Series(Names(codes, list(reasons)).column())


def categories_of(rows: Rows, labels: Names, responses: Names) -> list[str]:
    given = rows.layout.categories
    categories = given or (labels.names if len(labels.names) > 1 else responses.names)
    categories = categories or labels.names
    for role, found, way_out in (
        ("label", labels, "If it stands for no label, use --labeled-when 'COLUMN!=VALUE'."),
        ("response", responses, _STRAY_RESPONSE),
    ):
        stray = (found.codes >= 0) & (found.among(categories).codes < 0)
        if stray.any():
            raise InputError(
                f"{rows.place(stray.argmax())}: the {role} '{found.names[found.codes[stray][0]]}' "
                f"is not one of the categories ({listed(categories)}). Labels and responses must "
                f"use the same names. {way_out} If it is a category, list all with --categories."
            )
    shown, chosen = (
        np.bincount(found.among(categories).codes + 1, minlength=len(categories) + 1)[1:]
        for found in (labels, responses)
    )
    unanswered = chosen * shown.sum() * _RARELY < shown * chosen.sum()
    if (
        not given
        and (chosen > 0).sum() > 1
        and chosen.sum() >= _ENOUGH_RESPONSES
        and unanswered.any()
    ):
        stray = labels.among(categories).codes == unanswered.argmax()
        raise InputError(
            f"{rows.place(stray.argmax())}: the label '{categories[unanswered.argmax()]}' is "
            "almost never a response. If it stands for no label, use --labeled-when "
            "'COLUMN!=VALUE'. If it is a category, list all with --categories."
        )
    return categories
