"""Commands that draw, score and compare maps."""

from pathlib import Path
from typing import Any

import click

from drmap.cli import options
from drmap.cli.options import FILE, TARGET, given


@click.command()
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=TARGET, help="Write the CSV here, and not to the terminal.")
@options.drawing
@options.geometry("none")
@options.output
@options.read_options
def embed(
    data: Path, output: Path | None, url: str | None, as_json: bool, plot: Path | None, **more: Any
) -> None:
    """Draw DATA in two dimensions. Prints x and y as CSV, after any id columns."""
    from drcore.preprocessing.roles import infer_roles
    from drcore.support.saving import save_figure, save_text
    from drcore.tables.readers.files import read_table, read_vector
    from drcore.tables.readers.options import ReadOptions
    from drcore.tables.writing import csv_chunks
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_json, progress_bar

    labels = more.pop("labels")
    read_options = {name: more.pop(name) for name in ReadOptions.model_fields}
    choices = given(more)
    if isinstance(labels, str):
        choices["roles"] = {labels: "ignored"} | more["roles"]
    table = read_table(data, **given(read_options))
    with engine_for(url) as engine, progress_bar("Drawing") as progress:
        coordinates = engine.embed(table, choices, progress)
    roles = infer_roles(table, choices.get("roles", {}), raw=True)
    ids = [column for column, role in enumerate(roles) if role == "id"]
    header = [*(table.columns[column] for column in ids), "x", "y"]
    rows = ([*(table.cell(n, column) for column in ids), *xy] for n, xy in enumerate(coordinates))
    if output:
        save_text(output, csv_chunks(header, rows))
    if as_json:
        print_json({"coordinates": coordinates})
    elif not output:
        for chunk in csv_chunks(header, rows):
            click.echo(chunk, nl=False)
    if plot:
        from drcore.reports.single import map_figure
        from drcore.tables.names import find_columns
        from drcore.tables.vectors import as_groups

        if isinstance(labels, Path):
            labels = read_vector(labels.read_bytes(), "labels", len(table))
        elif labels:
            labels = table.cells(*find_columns([labels], table.columns, "labels"))
        groups = as_groups(len(table) * [0] if labels is None else labels, "labels")
        save_figure(plot, map_figure(coordinates, groups.numbers, groups.labels, more["method"]))


@click.command()
@click.argument("data", type=FILE)
@click.argument("embedding", type=FILE)
@options.scoring
@click.option("--distance", type=click.Choice(["euclidean", "cosine", "precomputed"]))
@click.option("--strict", is_flag=True, help="Exit with 3 if the map has a fault.")
@options.output
@options.read_options
def score(
    data: Path, strict: bool, url: str | None, as_json: bool, plot: Path | None, **more: Any
) -> None:
    """Say how faithfully EMBEDDING keeps the distances of DATA."""
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_json, print_score, progress_bar

    with engine_for(url) as engine, progress_bar("Scoring") as progress:
        report = engine.score(data, given(more) | {"plots": bool(plot)}, progress)
    (print_json if as_json else print_score)(report)
    if plot:
        from drcore.reports.single import score_figure
        from drcore.support.saving import save_figure

        save_figure(plot, score_figure(report))
    if strict and report.faults:
        raise SystemExit(options.EXIT_FOUND)


@click.command()
@click.argument("data", type=FILE)
@click.option("--methods", default="bandmap,pca,isomap,tsne,umap,dreams", help="With commas.")
@click.option("--seeds", default="3", help="How many, or which, with commas.")
@click.option("--embedding", "own", type=FILE, multiple=True, help="A map of your own to rank too.")
@click.option("--report", "page", type=TARGET, help="Save the report as HTML.")
@options.processes
@options.scoring
@options.output
@options.read_options
def compare(
    data: Path,
    own: tuple[Path, ...],
    page: Path | None,
    processes: int | None,
    url: str | None,
    as_json: bool,
    plot: Path | None,
    **more: Any,
) -> None:
    """Rank methods by how faithfully they draw DATA."""
    from drcore.errors import MethodError
    from drcore.reports.comparison import compare_html, gallery
    from drcore.support.saving import save_figure, save_text
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_comparison, print_json, progress_bar

    distinct = len({path.stem for path in own}) == len(own)
    more["embeddings"] = {path.stem if distinct else str(path): path for path in own}
    with engine_for(url) as engine, progress_bar("Comparing") as progress:
        report = engine.compare(data, given(more), processes, progress)
    (print_json if as_json else print_comparison)(report)
    if report.ranking[0].rank is None:
        raise MethodError("no method gave a map")
    if page:
        save_text(page, [compare_html(report)])
    if plot:
        save_figure(plot, gallery(report))


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="drmap-benchmark",
    help="The folder for the report, the CSV files, and the maps that a rerun goes on from.",
)
@click.option("--quick", is_flag=True, help="Fewer methods, seeds, rows and sweep steps.")
@click.option(
    "--maps",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of maps that were drawn elsewhere, and perhaps published.json.",
)
@click.option("--methods", help="With commas.  [default: all open ones]")
@click.option("--sweep-seeds", type=click.IntRange(1, 20), default=1, help="For sweeps and walks.")
@options.processes
def benchmark(
    output: Path,
    quick: bool,
    maps: Path | None,
    methods: str | None,
    sweep_seeds: int,
    processes: int | None,
) -> None:
    """Run the published DR Fidelity Benchmark."""
    from drcore.parallel import thread_count
    from drcore.study.external import published_figures
    from drcore.study.plan import OPEN_METHODS, QUICK_METHODS, Plan
    from drcore.study.report import benchmark_html, composite_table
    from drcore.study.running import run_plan
    from drcore.study.summaries import write_csvs
    from drcore.support.saving import save_text
    from drmap.cli.printing import print_notes, print_table, progress_bar

    names = methods.split(",") if methods else QUICK_METHODS if quick else OPEN_METHODS
    # Maps from elsewhere fit only the sets of the published size.
    size = {"n_rows": 500, "n_columns": 768} if quick and not maps else {}
    plan = Plan(names, 2 if quick else 3, sweep_seeds, quick, size)
    published = published_figures(maps) if maps else {}
    with progress_bar("Benchmark", logged=True) as progress:
        outcomes = run_plan(plan, output / "maps", maps, processes or thread_count(), progress)
    write_csvs(outcomes, output)
    save_text(output / "report.html", [benchmark_html(outcomes, published)])
    points = composite_table(outcomes)
    print_table(points.header, ([entry.text for entry in row] for row in points.rows))
    failures = (f"{s.method}: {s.error}" for o in outcomes for s in o.report.ranking if s.error)
    print_notes(dict.fromkeys(failures))
    click.echo(f"\nThe report is {output / 'report.html'}")


COMMANDS = embed, score, compare, benchmark
