"""A report as plain text, Markdown, LaTeX, CSV and HTML. In each, a user's names stay text."""

import base64
import csv
import html
import io
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..tables import no_formula
from .analysis import Report
from .layout import Section, sections
from .statistics import AGGREGATES

SIGNATURE = "Written by planax report"
SCORES_HEADER = ("method", "task", "seed", "score", "normalised", "published", "protocol")
AGGREGATES_HEADER = ("method", "aggregate", "value", "low", "high", "tasks", "published", "protocol")
TEXT_WIDTH = 110
PLOT_TITLES = {
    "curves_steps": "Learning curves against steps",
    "curves_hours": "Learning curves against time",
    "aggregates": "Aggregates with their intervals",
    "profiles": "Performance profiles",
    "improvement": "Probability of improvement, with intervals",
}

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\ these two would be read as its options
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "–": "--",
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: white; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin: 2.2rem 0 0.2rem } p { color: #57606a; margin: 0 0 0.6rem }
div { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.75rem; text-align: left; vertical-align: top } th { border-bottom: 1.5px solid #1c2128 }
tbody tr:nth-child(even) { background: #f4f6f8 } .number { text-align: right } td.number { white-space: nowrap }
img { max-width: 100%; zoom: 0.667 }
ul { background: #fff8e1; border-left: 4px solid #e0a800; margin: 0; padding: 0.6rem 1rem 0.6rem 2rem }
"""


def printable(text: str) -> str:
    """Line breaks and terminal codes, spelled out."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def as_text(report: Report) -> str:
    lines = [printable(report.title)]
    for section in sections(report):
        rows = [list(map(printable, row)) for row in (section.header, *section.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["─" * min(width, TEXT_WIDTH // 2) for width in widths])
        lines += ["", section.title, *textwrap.wrap(section.caption, TEXT_WIDTH), ""]
        for row in rows:
            cells = (f"{cell:{'>' if i in section.numeric else '<'}{widths[i]}}" for i, cell in enumerate(row))
            lines.append("  ".join(cells).rstrip())
    lines += ["", "Notes"] * bool(report.all_notes) + [f"- {printable(note)}" for note in report.all_notes]
    return "\n".join(lines) + "\n"


def as_markdown(report: Report) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    lines = [f"<!-- {SIGNATURE} -->", f"# {escaped(report.title)}"]
    for section in sections(report):
        rows = [list(map(escaped, row)) for row in (section.header, *section.rows)]
        rows.insert(1, ["--:" if index in section.numeric else "---" for index in range(len(section.header))])
        lines += ["", f"## {section.title}", "", section.caption, "", *(f"| {' | '.join(row)} |" for row in rows)]
    lines += ["", "## Notes", ""] * bool(report.all_notes) + [f"- {escaped(note)}" for note in report.all_notes]
    return "\n".join(lines) + "\n"


def as_latex(report: Report) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def table(section: Section) -> list[str]:
        columns = ["r" if index in section.numeric else "l" for index in range(len(section.header))]
        columns[-1] = columns[-1].replace("l", r"p{0.3\linewidth}")  # sources are sentences
        header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (section.header, *section.rows))
        opening = [r"\begin{table}[htbp]", r"\centering\footnotesize"]
        opening += [
            rf"\caption{{{section.title}. {escaped(section.caption)}}}",
            rf"\begin{{tabular}}{{{''.join(columns)}}}",
        ]
        return ["", *opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"]

    lines = [f"% {SIGNATURE}: {printable(report.title)}", r"% Needs \usepackage{booktabs}."]
    lines += [line for section in sections(report) for line in table(section)]
    if report.all_notes:
        lines += ["", r"\begin{itemize}", *(rf"\item {escaped(note)}" for note in report.all_notes), r"\end{itemize}"]
    return "\n".join(lines) + "\n"


def scores_as_csv(report: Report) -> str:
    """A row for each method, task and seed. `planax report` reads it back."""
    rows = []
    for method in report.methods:
        for task in filter(method.scores.__contains__, report.tasks):
            for seed, score in method.scores[task].items():
                normalised = report.scale and report.scale.normalise(task, score) * report.scale.shown_as
                rows.append((method.label, task, seed, score, normalised, method.is_published, method.protocol))
    return _csv(SCORES_HEADER, rows)


def aggregates_as_csv(report: Report) -> str:
    rows = (
        (m.label, name, *report.aggregates[m.label][name], len(m.scores), m.is_published, m.protocol)
        for m in report.methods
        for name in AGGREGATES * bool(report.aggregates)
    )
    return _csv(AGGREGATES_HEADER, rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def inert(cell: Any) -> Any:
        return no_formula(printable(cell)) if isinstance(cell, str) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *(map(inert, row) for row in rows)])
    return text.getvalue()


def as_html(report: Report, pictures: Mapping[str, bytes]) -> str:
    """One page with no script that loads nothing. `pictures` are PNGs by their keys in `PLOT_TITLES`."""

    def escaped(text: str) -> str:
        return html.escape(printable(text))

    def table(section: Section) -> str:
        def row(tag: str, cells: list[str]) -> str:
            kinds = (' class="number"' * (index in section.numeric) for index in range(len(cells)))
            return f"<tr>{''.join(f'<{tag}{k}>{escaped(c)}</{tag}>' for k, c in zip(kinds, cells, strict=True))}</tr>\n"

        body = "".join(row("td", cells) for cells in section.rows)
        heading = f"<h2>{section.title}</h2>\n<p>{escaped(section.caption)}</p>\n"
        return f"{heading}<div><table><thead>{row('th', section.header)}</thead><tbody>{body}</tbody></table></div>"

    tables, title = [table(section) for section in sections(report)], escaped(report.title)
    images = [
        f'<h2>{name}</h2>\n<img alt="{name}" src="data:image/png;base64,{base64.b64encode(pictures[key]).decode()}">'
        for key, name in PLOT_TITLES.items()
        if key in pictures
    ]
    notes = "".join(f"<li>{escaped(note)}</li>\n" for note in report.all_notes)
    head = [f"<!DOCTYPE html>\n<!-- {SIGNATURE} -->", '<html lang="en">', '<meta charset="utf-8">']
    head += ['<meta name="viewport" content="width=device-width">', f"<title>{title}</title><style>{_STYLE}</style>"]
    body = [f"<h1>{title}</h1>", notes and f"<ul>{notes}</ul>", *tables[:2], *images, *tables[2:]]
    return "\n".join([*head, *body, "</html>\n"])
