"""Options that several commands share. Their values become the arguments of the same name."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

# An anomaly, a drift or a fault of the map was found.
EXIT_FOUND = 3
# Nothing was found, but some rows could not be read.
EXIT_UNREAD = 4
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


class _Target(click.Path):
    """A file to write. Its folder is checked first, so that no work is lost for a typo."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).parent.is_dir():
            self.fail(f"there is no folder {Path(value).parent}", param, ctx)
        return super().convert(value, param, ctx)


TARGET = _Target(dir_okay=False, path_type=Path)


def together[Command: Callable[..., Any]](
    *decorators: Callable[[Command], Command],
) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def _pairs(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, object]:
    values: dict[str, object] = {}
    for pair in pairs:
        name, equals, values_text = pair.rpartition("=")
        if not equals:
            raise click.BadParameter(f"expected NAME=VALUE; got {pair!r}")
        values[name] = _value(values_text)
    return values


def _value(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _limits(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    limits = _pairs(context, option, texts)
    if not all(
        isinstance(limit, int | float) and math.isfinite(limit) for limit in limits.values()
    ):
        raise click.BadParameter("expected METRIC=NUMBER")
    return limits


def _lists(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    return {
        name: list(map(_value, value.split(","))) if isinstance(value, str) else [value]
        for name, value in _pairs(context, option, texts).items()
    }


def _column_or_file(context: click.Context, option: click.Parameter, text: str | None) -> object:
    return Path(text) if text and Path(text).is_file() else text


class _FileOrKey(click.Path):
    """A file, or if DATA is .h5ad or .npz, the key of one of its arrays."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        has_keys = ctx and {".h5ad", ".npz"} & set(ctx.params.get("data", Path()).suffixes)
        return value if has_keys and not Path(value).exists() else FILE.convert(value, param, ctx)


FILE_OR_KEY = _FileOrKey()


def _picture(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("expected a name that ends in .png, .svg or .pdf")
    return path


def pairs[Command: Callable[..., Any]](
    flag: str, name: str, metavar: str, text: str
) -> Callable[[Command], Command]:
    return click.option(flag, name, multiple=True, metavar=metavar, callback=_pairs, help=text)


def limits[Command: Callable[..., Any]](
    flag: str, name: str, text: str
) -> Callable[[Command], Command]:
    return click.option(flag, name, multiple=True, metavar="METRIC=X", callback=_limits, help=text)


def per_row[Command: Callable[..., Any]](flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="COLUMN|FILE", callback=_column_or_file, help=text)


def geometry[Command: Callable[..., Any]](default: str) -> Callable[[Command], Command]:
    kinds = click.Choice(["auto", "none", "table", "cosine"])
    return together(
        click.option("--preprocess", type=kinds, default=default, help="The geometry."),
        pairs("--role", "roles", "COLUMN=ROLE", "Such as number, angle, category or ignored."),
        pairs("--weight", "weights", "COLUMN=WEIGHT", "A column's weight in the map."),
        per_row("--labels", "Each row's cluster."),
    )


read_options = together(
    click.option("--delimiter", type=click.Choice([",", ";", "tab", "|", "space"])),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="If not UTF-8: cp1252, utf-16, cp932, ..."),
    click.option("--header", type=click.IntRange(0), help="The line of the names; 0 for none."),
    click.option("--sheet", help="The workbook's sheet."),
    click.option(
        "--matrix", metavar="KEY", help="The array of an .npz, or an .h5ad's obsm or layer."
    ),
    click.option("--missing", multiple=True, help="Another spelling of an empty cell."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026."),
    click.option("--pivot", metavar="COLUMN", multiple=True, help="A long table's column of tags."),
    click.option("--every", metavar="STEP", help="With --pivot: the rows' step, such as 1min."),
    click.option("--max-age", metavar="TIME", help="With --pivot: how long a reading holds."),
    click.option("--time-column", metavar="COLUMN", multiple=True, help="With --pivot: the times."),
    click.option(
        "--time-unit",
        type=click.Choice(["ms", "s", "min", "h", "d"]),
        help="With --pivot: the unit of numeric times.",
    ),
    click.option(
        "--value-column", metavar="COLUMN", multiple=True, help="With --pivot: the readings."
    ),
    click.option("--sample-rate", type=float, metavar="HZ", help="Read CSV or .npy as samples."),
    click.option("--channel", "channels", multiple=True, help="A recording's channel to read."),
    click.option("--window", metavar="TIME", help="Of a recording: each row's length, as 0.5s."),
    click.option("--overlap", type=float, help="The share of a window that the next has too."),
    click.option("--taper", type=click.Choice(["hann", "hamming"])),
    click.option("--min-frequency", type=float, metavar="HZ", help="Where the bands start."),
    click.option("--max-frequency", type=float, metavar="HZ", help="Where the bands end."),
    click.option("--n-bands", type=int, help="The number of a spectrum's bands."),
)
drawing = together(
    click.option("--method", default="bandmap", help="bandmap, pca, tsne, umap, ..."),
    pairs("--param", "params", "NAME=VALUE", "A parameter of the method."),
    click.option("--seed", type=int, default=0),
)
grid = click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B,C",
    callback=_lists,
    help="With one method: values to try for a parameter.",
)
scoring = together(
    geometry("none"),
    click.option("--truth", type=FILE_OR_KEY, help="The rows without noise."),
    per_row("--outlier-kind", "-1 for the bulk, else the outlier's kind."),
    per_row("--population", "1 for a minority, else 0."),
    per_row("--series", "Each row's trajectory."),
    per_row("--position", "Each row's place around a ring of states."),
    click.option("--groups", help="The groups of metrics, with commas, such as findings,classic."),
    click.option("--k", help="The sizes of neighbourhoods, with commas.  [default: 5,15,30]"),
    click.option("--report", "page", type=TARGET, help="Save the report as HTML."),
)
url = click.option(
    "--url", help="Use the service at this address, with DRMAP_API_KEY if it is set."
)
service = together(
    click.option("--url", help="The service.  [default: DRMAP_URL, or http://127.0.0.1:8000]"),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)
output = together(
    url,
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--plot", type=TARGET, callback=_picture, help="Save a picture."),
)
rate = click.option(
    "--false-alarm-rate",
    type=click.FloatRange(0, 0.5, min_open=True),
    help="[default: 0.01, or the basemap's]",
)
running = click.option("--running", help="When the machine runs, such as 'speed > 100'.")
processes = click.option(
    "--processes", type=click.IntRange(1), help="Fits at once.  [default: one for each core]"
)
