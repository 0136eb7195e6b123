"""The exported tables' columns, and what they mean."""

FEATURES = "<features>"
_WHO, _SOURCE = "participant condition", "run_status simulated model"
_TRIAL = f"phase block task {FEATURES} label"
_TIMING = "rt_ms input answered_at"
_RESPONSES = f"trial {_TRIAL} response rt_ms truth value input after_reload answered_at"

# Each with what one row is.
_TABLES = {
    "trials": ("a trial that was done", _RESPONSES),
    "sorts": (
        "a card on a participant's board",
        f"pair view partner item {FEATURES} label pile truth round placed_by coin position "
        "board_finished",
    ),
    "moves": ("a move of a card", f"pair move round item pile left top {_TIMING}"),
    "participants": (
        "someone who came",
        "pool exit excluded joined_at ended_at sides one_back_left pixels_per_cm longest_pause_s "
        "reloads focus_losses errors pair partner",
    ),
    "answers": ("an answer in the quiz or questionnaire", "question attempt answer correct"),
    "schedules": (
        "a trial that was drawn, whether or not it was reached",
        f"position practice {_TRIAL} truth slider_start",
    ),
    "events": ("something that the browser noted", "event detail time"),
    "practice": ("a practice trial", _RESPONSES),
    "practiceSorts": ("a practice card", "item label pile truth round position board_finished"),
    "practiceMoves": ("a move in practice", f"move item pile left top {_TIMING}"),
}
ROWS = {name: row for name, (row, _) in _TABLES.items()}
TIMES = ("answered_at", "joined_at", "ended_at", "time")
WHOLE_NUMBERS = ("round", "reloads", "focus_losses", "errors")

MEANINGS = {
    "participant": "A number given by wuglab, which is not the recruiter's id",
    "condition": "The condition that the participant was assigned to",
    "trial": "Counts from 1, without the practice",
    "phase": "The part of the study",
    "block": "Counts from 1 within a phase",
    "task": "classify, observe, one-back or slider",
    "label": "The category that was shown: as feedback, with an observed item, or on a pinned card",
    "response": "The answer. Empty if none was asked for, or if it missed the deadline",
    "rt_ms": "Milliseconds since the frame that showed the picture, the board or the round",
    "truth": "The right answer, shown or not. For a slider, the category asked about",
    "value": "A slider's setting, in the feature's units",
    "input": "key, mouse, touch or pen; box for a selection box; model for a bot",
    "after_reload": "The page was loaded again since the trial before",
    "answered_at": "When, in UTC, by the server's clock as the browser reckoned it",
    "pair": "Partners have the same one, and the same board",
    "view": "The features that the participant saw, if not all",
    "partner": "The model that was the partner. Empty if it was another participant",
    "item": "The card's name",
    "pile": "The bin's category, or a free pile's number. Empty for a card that is in none",
    "round": "A pair's round, or else the order of the cards' last placing",
    "placed_by": "Which partner chose the card: the one with the first view, the second, or both",
    "coin": "Where partners chose different bins for one card, who won the toss",
    "position": "The place in the order that was drawn for this participant, from 1",
    "board_finished": "Whether the sort was completed",
    "move": "Counts each participant's own moves from 1",
    "left": "In a free sort, where the card was put, from 0 at the left to 1",
    "top": "In a free sort, where the card was put, from 0 at the top to 1",
    "pool": "people, pilots or bots",
    "exit": "How the run ended. Empty if it has not",
    "excluded": "The reason for an exclusion",
    "joined_at": "When the run began, in UTC",
    "ended_at": "When it reached its exit, in UTC",
    "sides": "The categories from left to right, as keys, buttons or bins",
    "one_back_left": "The one-back answer that was on the left",
    "pixels_per_cm": "CSS pixels, as the participant calibrated them",
    "longest_pause_s": "The most seconds between two answers or moves",
    "reloads": "Times that the page was loaded again",
    "focus_losses": "Times that the page lost the focus",
    "errors": "Errors in the browser",
    "question": "Its name in the study file, or quiz-N",
    "attempt": "Counts tries at the quiz",
    "answer": "What was chosen or typed. An apostrophe guards text that looks like a formula",
    "correct": "Whether a quiz answer was right",
    "practice": "Whether the trial is practice",
    "slider_start": "Where the slider began, in the feature's units",
    "event": "screen, resume, blur, focus, resize, fullscreen, pick, interrupted, unsent, error "
    "or refused",
    "detail": "What the browser knew about it",
    "time": "When it happened, in UTC",
    "run_status": "complete, unfinished, excluded, model-partner, or another exit",
    "simulated": "True for a bot, whose responses are no evidence about people",
    "model": "A bot's model",
}


def columns_of(table: str, features: list[str]) -> list[str]:
    names = f"{_WHO} {_TABLES[table][1]} {_SOURCE}".split()
    return [each for name in names for each in (features if name == FEATURES else [name])]
