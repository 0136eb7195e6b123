"""A study's texts as HTML. Markup in them stays text."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment
from markdown_it import MarkdownIt

from wuglab import limits
from wuglab.design.procedure import Procedure, Question, default_words
from wuglab.report.pages import templates_of

# An image would be fetched from another host.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("image")


def html(*texts: str) -> str:
    return _MARKDOWN.render("\n\n".join(texts))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def words_of(procedure: Procedure) -> dict[str, str]:
    return default_words() | procedure.words


def form(questions: Mapping[str, Question]) -> dict[str, Any]:
    """Answers are sent by the question's place, and a choice as the option's."""
    fields = [
        {
            "name": name,
            "question": each.question,
            "options": each.options or [str(n + 1) for n in range(each.scale or 0)],
            "scale": bool(each.scale),
            "ends": each.ends,
            "required": each.required,
        }
        for name, each in questions.items()
    ]
    return {"fields": fields, "form": render("form.html", fields=fields)}


@cache
def _environment() -> Environment:
    environment = templates_of("wuglab.server")
    environment.globals["limits"] = limits
    return environment
