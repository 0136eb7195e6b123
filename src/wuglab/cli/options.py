"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

SPEC = "name, 'name(parameter=value, ...)' or file.py:Class."

Data = Annotated[
    list[Path], typer.Argument(help="Files of trials or sorts, folders, patterns, or an export.")
]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")]
SpaceFrom = Annotated[
    str | None, typer.Option(help="Take the features, ranges and categories from this study.")
]
Counts = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CATEGORY=COL,...",
        help="For a table of choice counts: each category's column, or the one column that counts "
        "each row's response.",
    ),
]
Total = Annotated[
    str | None, typer.Option(metavar="COL", help="All responses; supplies one category's count.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Workers = Annotated[
    int | None,
    typer.Option(help="Processes to use. It never changes the result.", show_default="all cores"),
]
Rule = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,NAME",
        help="The response rule's parameters that every model fits to trials.",
        show_default="lapse,determinism,bias,repetition",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, in place of local cores.")
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]


def _reading(kind: Any, metavar: str, text: str) -> Any:
    option = typer.Option(metavar=metavar, help=text, rich_help_panel="Reading the table")
    return Annotated[kind | None, option]


_READING = {
    "features": _reading(str, "A,B", "Feature columns, if not x or x1, x2, ..."),
    "discrete": _reading(str, "A,B", "Features whose values are levels, and not measurements."),
    "columns": _reading(
        list[str], "ROLE=COL,...", "Your column names, as in participant=subject,condition=a+b."
    ),
    "labeled_when": _reading(list[str], "COL=VALUE", "The label was shown only on these rows."),
    "score_when": _reading(list[str], "COL=VALUE", "Score only these rows; the rest still teach."),
    "where": _reading(list[str], "COL=VALUE", "Keep only these rows. COL!=VALUE also works."),
    "range": _reading(list[str], "LOW,HIGH", "The features' range, or one's as NAME=LOW,HIGH."),
    "categories": _reading(str, "A,B", "All the categories, if the table does not name them all."),
    "keys": _reading(list[str], "KEY=CATEGORY,...", "The category of each key or button."),
    "feedback": _reading(str, "COL", "A column of right and wrong, from which labels follow."),
    "stimuli": _reading(Path, "FILE", "A table of each stimulus's features, joined by name."),
    "mapping": _reading(Path, "FILE", "These options, as saved by check --save."),
    "tool": _reading(str, "NAME", "The tool that wrote the files, or none for a plain table."),
    "sheet": _reading(str, "NAME", "The sheet, in a workbook with several."),
    "stimuli_sheet": _reading(str, "NAME", "The stimulus table's sheet."),
    "stimuli_encoding": _reading(str, "NAME", "The stimulus table's encoding, if not UTF-8."),
    "encoding": _reading(str, "NAME", "The files' encoding, if not UTF-8."),
    "decimal": _reading(str, "MARK", "The decimal mark, where a file is ambiguous."),
}


def reads_trials(command: Command) -> Command:
    return _with_options(command, _READING)


def reads_summaries(command: Command) -> Command:
    """For a table that has no features, labels or responses."""
    names = ("columns", "where", "sheet", "encoding", "decimal")
    return _with_options(command, {name: _READING[name] for name in names})


def _with_options(command: Command, options: dict[str, Any]) -> Command:
    """Shows Typer the reading options in place of the command's `**reading`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]
    command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    command.__annotations__.update(options)
    return command
