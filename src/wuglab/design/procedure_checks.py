"""One condition's procedure, with the condition's changes merged in and everything checked."""

import re
from collections.abc import Callable

from wuglab.design.boards import BoardPlan
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.design.naming import check_names
from wuglab.design.procedure import PLACEHOLDER, Procedure, Recruitment, default_words

_OF_TRIALS = {"keys", "size_cm", "blank_ms", "stimulus_ms", "feedback_ms", "break_every"}
_OF_BOARDS = {"practice", "confidence"}
_OF_PAIRS = {"lobby_seconds", "ready_seconds", "reconnect_seconds", "idle_seconds", "partner"}


def plan_procedure(
    base: Procedure,
    condition: str,
    changes: Procedure,
    boards: dict[str, BoardPlan],
    categories: int,
) -> Procedure:
    changed, board = changes.model_fields_set, boards.get(condition)

    def keys(name: str) -> Keys:
        return (*(("conditions", condition) if name in changed else ()), "procedure", name)

    merged = {name: getattr(changes, name) for name in changed}
    given = base.model_copy(update=merged | {"words": base.words | changes.words})
    for name in sorted(given.model_fields_set & (_OF_TRIALS if board else _OF_BOARDS)):
        raise MistakeError(keys(name), f"it has no effect on {'a board' if board else 'trials'}.")
    for name in sorted(given.model_fields_set & _OF_PAIRS):
        users = [board] if name in changed else boards.values()
        if not any(each and each.co_training for each in users):
            raise MistakeError(keys(name), "it has no effect without co-training.")
    if "partner_when" in given.model_fields_set and not given.partner:
        raise MistakeError(keys("partner_when"), 'it needs a model, as in partner = "nearest".')
    if given.keys is not None:
        pressed = {key.lower() for key in given.keys if re.fullmatch(r"[^\W_]", key)}
        if not len(pressed) == len(given.keys) == categories:
            raise MistakeError(keys("keys"), f"give {categories} different letters or digits.")
    _check_questions(given, keys)
    for name, text in given.words.items():
        place_of(name, default_words(), (*keys("words"), name), "word")
        usual = default_words()[name]
        for blank in sorted({*PLACEHOLDER.findall(text)} - {*PLACEHOLDER.findall(usual)}):
            raise MistakeError((*keys("words"), name), f"it has no {blank}. It is: {usual!r}")
        if name == "animals" and text.count(",") != usual.count(","):
            raise MistakeError((*keys("words"), name), f"name all twenty, in this order: {usual}")
    return given


def _check_questions(given: Procedure, keys: Callable[[str], Keys]) -> None:
    for number, item in enumerate(given.quiz):
        place_of(item.answer, item.options, (*keys("quiz"), number, "answer"), "option")
    check_names([*["confidence"] * given.confidence, *given.questions], keys("questions"))
    for name, question in given.questions.items():
        if (question.options and question.scale) or (question.ends and not question.scale):
            problem = "give options, or a scale with its ends, or neither."
            raise MistakeError((*keys("questions"), name), problem)


def check_recruitment(given: Recruitment) -> None:
    complete, keys = given.exits.get("complete"), ("recruitment", "recruiter")
    if given.recruiter == "prolific" and not (complete and (complete.code or complete.redirect)):
        raise MistakeError(keys, 'add Prolific\'s code, as in exits.complete.code = "C1ABCDEF".')
    if given.recruiter == "sona" and not (complete and "{id}" in (complete.redirect or "")):
        problem = "add SONA's address as exits.complete.redirect, with {id} for the survey code."
        raise MistakeError(keys, problem)
