"""Results as terminal tables. Users' names go in as plain text, never as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nnunet_topo.evaluation.comparison import Row
from nnunet_topo.evaluation.summary import Summary
from nnunet_topo.report import wording

_MOST_ROWS = 20
_CLASSES_SIDE_BY_SIDE = 4


def print_summary(summary: Summary) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if len(summary.cases) > 1:
        console.print(_cases(summary))
    for first in range(0, len(summary.structures), _CLASSES_SIDE_BY_SIDE):
        structures = summary.structures[first : first + _CLASSES_SIDE_BY_SIDE]
        means = [summary.mean(structure) for structure in structures]
        count = len(summary.cases)
        names = [f"class {each.name}" if each.name == each.key else each.name for each in structures]
        table = _table([f"mean of {count} cases" if count > 1 else summary.cases[0].pair.name], names)
        for key, title in wording.TITLES.items():
            if any(key in mean for mean in means):
                table.add_row(title, *(wording.number(mean.get(key), key) for mean in means))
        console.print(table)
    for line in wording.notes(summary):
        console.print(line, soft_wrap=True)


def _table(text_columns: list[str], number_columns: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name in text_columns:
        table.add_column(Text(name), overflow="fold")
    for name in number_columns:
        table.add_column(Text(name), justify="right", overflow="fold")
    return table


def _cases(summary: Summary) -> Table:
    rows = wording.worst_first(summary)
    keys = wording.case_columns(rows)
    table = _table(["case", "class"], list(keys.values()))
    for row in rows[:_MOST_ROWS]:
        table.add_row(Text(row["case"]), Text(row["class"]), *(wording.number(row.get(key), key) for key in keys))
    if len(rows) > _MOST_ROWS:
        table.caption = f"the {_MOST_ROWS} of {len(rows)} with the most errors; --csv writes all"
    return table


def print_comparison(names: Sequence[str], rows: Sequence[Row], cases: int) -> None:
    table = _table([f"mean of {cases} case(s)"], list(names))
    for row in rows:
        changes = ["", *(f"\n{wording.difference(each, row.metric)}" for each in row.differences)]
        cells = (Text(wording.number(mean, row.metric) + change) for mean, change in zip(row.means, changes))
        table.add_row(wording.COMPARED_TITLES[row.metric], *cells)
    table.caption = "differences from the first column, with paired 95 % intervals"
    Console().print(table)
