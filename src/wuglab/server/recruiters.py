"""Recruiters' conventions for arriving and leaving."""

import os
import re
from typing import Any
from urllib.parse import quote

from wuglab.design.procedure import ExitKeys, Recruitment
from wuglab.errors import InputError
from wuglab.server.messages import Join, Refusal
from wuglab.server.pages import html
from wuglab.server.runs import BOTS, NEVER_BEGAN, Run

SECRET_VARIABLE = "WUGLAB_SECRET"
_ID_PARAMETERS = {
    "prolific": "PROLIFIC_PID",
    "mturk": "workerId",
    "sona": "id",
    "lab": "participant",
}
_KEPT = ("STUDY_ID", "SESSION_ID", "assignmentId", "hitId", "turkSubmitTo")
_ID = re.compile(r"[\w.@+-]{1,128}")
_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_PROLIFIC = "https://app.prolific.com/submissions/complete?cc="
_MTURK = ("https://www.mturk.com", "https://workersandbox.mturk.com")
_PAID = ("complete", "no-partner", "partner-left")


class Recruiter:
    def __init__(self, given: Recruitment, has_board: bool) -> None:
        self.given = given
        self.smallest = given.smallest_screen or ([800, 500] if has_board else [0, 0])
        self.exits: dict[str, ExitKeys] = {
            name: keys.model_copy(update={key: _filled(text) for key, text in keys if text})
            for name, keys in given.exits.items()
        }
        for name, keys in self.exits.items():
            if not (keys.redirect or "https://").startswith(("https://", "http://")):
                raise InputError(f"recruitment.exits.{name}.redirect must start with https://.")

    def origin(self, link: dict[str, str], required: bool) -> dict[str, str]:
        """With the `id`, if the link has one."""
        kind, by_case = self.given.recruiter, {name.lower(): text for name, text in link.items()}
        names = [self.given.id_parameter or _ID_PARAMETERS[kind]]
        if kind == "lab":
            # Forgetting to name the recruiter must not lose the ids that people are paid by.
            names += [_ID_PARAMETERS["prolific"], _ID_PARAMETERS["mturk"]]
        found = next(filter(None, (by_case.get(name.lower(), "").strip() for name in names)), "")
        # A placeholder that the recruiter left unfilled would make everyone the same person.
        if not _ID.fullmatch(found) and (found or (required and kind != "lab")):
            message = f"This link has no valid {names[0]}. Please open the study from its listing."
            raise Refusal(422, "link", message)
        return {"id": found} | {name: link[name] for name in _KEPT if name in link}

    def suits(self, join: Join) -> bool:
        # A tablet can be turned round.
        sides = zip(sorted(join.screen or self.smallest), sorted(self.smallest), strict=True)
        kind = "touch" if join.touch_only else "mouse"
        return kind in self.given.devices and all(has >= needs for has, needs in sides)

    def farewell(self, run: Run) -> dict[str, Any]:
        """Only once the exit is stored."""
        name, script = run.exit or "", run.script
        took_part = name not in NEVER_BEGAN
        text = html(
            script["words"][f"{name.replace('-', '_')}_page"], script["debrief"] * took_part
        )
        page: dict[str, Any] = {
            "name": name,
            "html": text,
            "code": None,
            "redirect": None,
            "form": None,
        }
        if run.pool == BOTS:
            return page
        # Someone whose partner failed them is paid like anyone else, unless the study says how.
        keys = self.exits.get(name) or self.exits.get("complete" if name in _PAID else "")
        keys, recruited = keys or ExitKeys(), bool(run.origin.get("id"))
        if not (keys.code or keys.redirect) and name in _PAID and recruited:
            keys = ExitKeys(code=run.code)
        redirect = keys.redirect and keys.redirect.replace("{id}", quote(run.origin.get("id", "")))
        if keys.code and not redirect and self.given.recruiter == "prolific":
            redirect = _PROLIFIC + quote(keys.code, safe="")
        if keys.code and run.origin.get("turkSubmitTo") in _MTURK:
            fields = {"assignmentId": run.origin.get("assignmentId", ""), "code": keys.code}
            action = f"{run.origin['turkSubmitTo']}/mturk/externalSubmit"
            page["form"] = {"action": action, "fields": fields}
        return page | {"code": keys.code, "redirect": redirect}


def is_preview(link: dict[str, str]) -> bool:
    return link.get("assignmentId") == "ASSIGNMENT_ID_NOT_AVAILABLE"


def _filled(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        # A study file from someone else must not be able to publish other secrets.
        if not found[1].startswith("WUGLAB_") or found[1] == SECRET_VARIABLE:
            raise InputError(f"An exit may name WUGLAB_ variables of its own, and not {found[1]}.")
        if not os.environ.get(found[1]):
            raise InputError(f"The study's exits need the environment variable {found[1]}.")
        return os.environ[found[1]]

    return _VARIABLE.sub(value, text)
