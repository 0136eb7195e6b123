"""A page of findings: what preview, analyze and replicate return."""

import base64
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.analysis.findings import Finding
from wuglab.data.writing import check_report_folder, staged, write_csv
from wuglab.report.chart_figures import chart_figure
from wuglab.report.drawing import Picture
from wuglab.report.pages import render, versions

SIMULATED = "A model made these responses. They are no evidence about people."


@dataclass(frozen=True, repr=False)
class Report:
    """`tables` and `figures` are by the names of their files."""

    title: str
    introduction: list[str]
    findings: list[Finding]
    seed: int
    caution: str = ""
    simulated: bool = False  # every table then says so, in a column
    inputs: list[str] = field(default_factory=list)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        marks = {"simulated": True} if self.simulated else {}
        return {
            t.name: t.rows.assign(**marks) for each in self.findings for t in each.tables if t.saved
        }

    @cached_property
    def figures(self) -> dict[str, Picture]:
        return {c.name: chart_figure(c) for each in self.findings for c in each.charts if c.panels}

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the report, tables and figures. Returns the report's path."""
        folder = Path(out)
        check_report_folder(folder, self.tables, self.inputs)
        photos = [each.photo for each in self.findings if each.photo]
        with staged(folder) as scratch:
            (scratch / "figures").mkdir()
            for name, picture in self.figures.items():
                (scratch / "figures" / f"{name}.svg").write_text(picture.svg, "utf-8")
            for number, photo in enumerate(photos, 1):
                name = f"stimuli-{number}" if len(photos) > 1 else "stimuli"
                (scratch / "figures" / f"{name}.png").write_bytes(photo)
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            (scratch / "report.html").write_text(self._html("findings.html"), "utf-8")
        return folder / "report.html"

    def _html(self, template: str) -> str:
        helpers: dict[str, Any] = {"base64": lambda data: base64.b64encode(data).decode()}
        return render(template, report=self, versions=versions(), **helpers)

    def _repr_html_(self) -> str:
        return self._html("findings_body.html")

    def __repr__(self) -> str:
        parts = [[self.title, *filter(None, [self.caution]), *self.introduction]]
        parts += [[f"{each.title}:", *each.sentences] for each in self.findings if each.sentences]
        return "\n\n".join("\n  ".join(lines) for lines in parts)
