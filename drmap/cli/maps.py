"""Commands that draw, score and compare maps."""

from pathlib import Path
from typing import Any

import click

from drmap.cli import options
from drmap.cli.gate import Gate
from drmap.cli.options import FILE, FILE_OR_KEY, TARGET, given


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
    from drcore.tables.annotated import AnnotatedMatrix
    from drcore.tables.matrices import as_table
    from drcore.tables.readers.files import read_annotated, read_vector
    from drcore.tables.readers.options import ReadOptions
    from drcore.tables.writing import csv_chunks
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_json, progress_bar

    labels = more.pop("labels")
    read_options = {name: more.pop(name) for name in ReadOptions.model_fields}
    choices = given(more)
    found = read_annotated(data, None, ReadOptions.model_validate(given(read_options)))
    if isinstance(labels, str) and isinstance(found, AnnotatedMatrix):
        labels = found.part(labels, "labels")
    elif isinstance(labels, str):
        choices["roles"] = {labels: "ignored"} | more["roles"]
    table = as_table(found, str(data))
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
        from drcore.preprocessing.alignment import Alignment
        from drcore.reports import pictures
        from drcore.reports.basemap import plot_basemap
        from drcore.tables.names import find_columns
        from drcore.tables.vectors import as_groups

        if isinstance(labels, Path):
            given_labels = {"labels": read_vector(labels.read_bytes(), "labels", len(table))}
            labels = Alignment(table, ids, [], table.values).vectors(given_labels)["labels"]
        elif isinstance(labels, str):
            labels = table.cells(*find_columns([labels], table.columns, "labels"))
        groups = as_groups(len(table) * [0] if labels is None else labels, "labels")
        figure, (axes,) = pictures.panels(1, 1)
        plot_basemap(axes, coordinates, groups.numbers, groups.labels, more["method"])
        save_figure(plot, figure)


@click.command()
@click.argument("data", type=FILE, is_eager=True)
@click.argument("embedding", type=FILE_OR_KEY)
@options.scoring
@click.option("--distance", type=click.Choice(["euclidean", "cosine", "precomputed"]))
@click.option("--rows", "rows_file", type=TARGET, help="Save each row's own score as CSV.")
@click.option("--strict", is_flag=True, help="Exit with 3 if the map has a fault.")
@click.option(
    "--fail-on",
    metavar="CODE",
    multiple=True,
    help="Exit with 3 on this finding, even if it is only a caution.",
)
@options.limits("--min", "least", "Exit with 3 if a metric is lower, as in recall_k15=0.3.")
@options.limits("--max", "most", "Exit with 3 if a metric is higher, as in stress_full=0.4.")
@options.output
@options.read_options
def score(
    data: Path,
    page: Path | None,
    rows_file: Path | None,
    url: str | None,
    as_json: bool,
    plot: Path | None,
    **more: Any,
) -> None:
    """Say where EMBEDDING is true to DATA, and where it lies.

    If DATA is an .h5ad or .npz file, EMBEDDING and --labels may name its parts by key.
    """
    from drcore.support.saving import save_figure, save_text
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_json, print_score, progress_bar, rows_csv

    gate = Gate(**{name: more.pop(name) for name in Gate._fields})
    is_drawn = bool(plot or page)
    wanted = {"name": data.name, "plots": is_drawn, "per_row": is_drawn or bool(rows_file)}
    with engine_for(url) as engine, progress_bar("Scoring") as progress:
        report = engine.score(data, given(more) | wanted, progress)
    (print_json if as_json else print_score)(report)
    if rows_file and report.rows:
        save_text(rows_file, rows_csv(report.rows))
    if page:
        report.save_html(page)
    if plot:
        from drcore.reports.score import score_figure

        save_figure(plot, score_figure(report))
    if failures := gate.failures(report):
        click.echo(f"\nThe map fails: {'; '.join(failures)}.", err=True)
        raise SystemExit(options.EXIT_FOUND)


@click.command()
@click.argument("data", type=FILE, is_eager=True)
@click.option("--methods", default="bandmap,pca,isomap,tsne,umap,dreams", help="With commas.")
@click.option("--seeds", default="3", help="How many, or which, with commas.")
@options.grid
@click.option(
    "--embedding", "own", type=FILE_OR_KEY, multiple=True, help="A map of your own to rank too."
)
@options.processes
@options.scoring
@options.output
@options.read_options
def compare(
    data: Path,
    own: tuple[Path | str, ...],
    page: Path | None,
    processes: int | None,
    url: str | None,
    as_json: bool,
    plot: Path | None,
    **more: Any,
) -> None:
    """Rank methods, or the settings of one, by how faithfully they draw DATA."""
    from drcore.errors import MethodError
    from drcore.reports.comparison import gallery
    from drcore.support.saving import save_figure
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_comparison, print_json, progress_bar

    stems = {Path(source).stem: source for source in own}
    more["embeddings"] = stems if len(stems) == len(own) else {str(one): one for one in own}
    with engine_for(url) as engine, progress_bar("Comparing") as progress:
        report = engine.compare(data, given(more) | {"name": data.name}, processes, progress)
    (print_json if as_json else print_comparison)(report)
    if report.ranking[0].rank is None:
        raise MethodError("no method gave a map")
    if page:
        report.save_html(page)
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
