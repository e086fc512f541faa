"""The forms of data and embeddings: sparse, AnnData, and files as people save them."""

import io
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import drcore
from drcore import InputError
from tests.support.cells import cells
from tests.support.data import blobs

ROWS, LABELS = blobs(150, 6)
XY = ROWS[:, :2]
IDS = [f"Cell-{n}" for n in range(150)]
DATA = pd.DataFrame(ROWS).add_prefix("gene")
MAP = pd.DataFrame(XY, columns=["x", "y"])
RHO = drcore.score(ROWS, XY).metrics["shepard_full"]
NUMBERS = np.random.default_rng(0).permutation(150) * 7 + 1000


def saved(frame, **options):
    return drcore.read_table(frame.to_csv(**{"index": False} | options).encode())


def rho(data, embedding, **options):
    return drcore.score(data, embedding, groups="shepard", **options).metrics["shepard_full"]


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("form", [saved, pd.DataFrame])
@pytest.mark.parametrize(
    "frame",
    [
        MAP.assign(digit=LABELS * 40)[["digit", "x", "y"]],
        MAP.assign(sample=NUMBERS),
        MAP.assign(pseudotime=ROWS[:, 5] * 99, kind="a"),
        MAP.set_axis(["UMAP_1", "UMAP_2"], axis=1).assign(leiden=LABELS * 40, mito=ROWS[:, 4]),
        MAP.set_axis(["across", "up"], axis=1).assign(z=LABELS * 40),
        pd.DataFrame(XY).assign(label=LABELS * 40),
    ],
    ids=lambda frame: ",".join(map(str, frame)),
)
def test_columns_beside_the_coordinates_are_not_scored(frame, form):
    assert rho(DATA, form(frame)) == pytest.approx(RHO)


def test_a_file_without_a_header_may_have_labels_too():
    report = drcore.score(DATA, saved(MAP.assign(label=LABELS * 40), header=False))
    assert report.metrics["shepard_full"] == pytest.approx(RHO)
    assert "no coordinates: '2'" in " ".join(report.notes)
    named = saved(shuffled(MAP.set_axis(IDS)), index=True, header=False)
    assert rho(DATA.set_axis(IDS), named) == pytest.approx(RHO)


def test_all_real_coordinates_are_scored():
    assert rho(ROWS[:, :3], MAP.assign(z=ROWS[:, 2])) == 1
    mixed = DATA.assign(age=LABELS * 9)
    assert rho(mixed, mixed) == rho(mixed.to_numpy(), mixed.to_numpy()) == 1


@pytest.mark.parametrize("names", [("sample", "sample"), ("sample", "nr"), ("cell_id", "barcode")])
def test_numeric_ids_match_rows_and_are_not_measured(names):
    data, drawn = (
        frame.assign(**{n: NUMBERS}) for frame, n in zip((DATA, MAP), names, strict=True)
    )
    assert rho(saved(data), saved(shuffled(drawn))) == pytest.approx(RHO)


@pytest.mark.parametrize(
    ("data", "embedding", "message"),
    [
        (XY, ROWS, "6 columns, but data only 2"),
        (DATA.assign(cell=IDS), MAP.assign(barcode=[f"B{n}" for n in NUMBERS]), "lacks the ids"),
        (DATA.assign(cell=IDS), MAP.assign(sample=NUMBERS), "lacks the ids"),
        (DATA.assign(patient=NUMBERS), MAP.assign(patient=NUMBERS), "'patient' looks like an id"),
        (DATA, MAP.assign(tsne1=XY[:, 0], tsne2=XY[:, 1]), "one map, but got several"),
    ],
)
def test_inputs_that_do_not_belong_together_are_refused(data, embedding, message):
    with pytest.raises(InputError, match=message):
        drcore.score(data, embedding)


@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: saved(frame, index=True)])
def test_a_shuffle_is_undone_by_the_index_only_where_it_has_parted_the_rows(form):
    cases = [
        (DATA, shuffled(MAP)),
        (shuffled(DATA), MAP),
        (shuffled(DATA), shuffled(MAP, 1)),
        (shuffled(DATA), shuffled(MAP).reset_index(drop=True)),
        (shuffled(DATA).reset_index(drop=True), shuffled(MAP)),
        (DATA, shuffled(MAP).reset_index().set_axis(range(150))),
    ]
    assert [rho(form(data), form(drawn)) for data, drawn in cases] == pytest.approx(6 * [RHO])


@pytest.mark.parametrize(
    "options", [{}, {"distance": "cosine"}, {"preprocess": "cosine"}, {"preprocess": "table"}]
)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_scores_as_the_dense_one(form, options):
    rows = np.where(np.abs(ROWS) > 0.7, ROWS, 0).astype(np.float32)
    rows[1] = rows[0]
    options |= {"labels": LABELS, "per_row": True, "groups": "shepard,neighbours,findings,classic"}
    found, expected = (drcore.score(data, XY, **options) for data in (form(rows), rows))
    assert found.metrics == pytest.approx(expected.metrics, abs=1e-6)
    assert found.pca == pytest.approx(expected.pca, abs=0.01)
    assert found.rows.fidelity == pytest.approx(expected.rows.fidelity)
    assert found.findings == expected.findings


def test_a_sparse_matrix_stays_sparse_and_unchanged():
    matrix = sparse.random_array((400, 2_000_000), density=1e-5, rng=0, format="csr")
    drcore.score(matrix[:50], XY[:50])
    matrix.data.flags.writeable = False
    tracemalloc.start()
    try:
        assert drcore.score(matrix, blobs(400)[0][:, :2]).n_columns == 2_000_000
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_faults_of_a_sparse_matrix_are_named():
    rows = ROWS.copy()
    rows[7] = 0
    with pytest.raises(InputError, match="row 7 is all zeros"):
        drcore.score(sparse.csr_array(rows), XY, distance="cosine")
    rows[9, 4] = np.nan
    with pytest.raises(InputError, match="row 9, column 4 is nan"):
        drcore.score(sparse.csr_array(rows), XY)
    with pytest.raises(InputError, match="lacks some"):
        drcore.score(sparse.eye_array(150), XY, distance="precomputed")


@pytest.mark.parametrize("state", ["sparse", "dense", "view", "backed"])
def test_an_anndata_names_its_parts_by_key(state, tmp_path):
    data = cells(ROWS, LABELS, IDS)
    if state == "dense":
        data.X = ROWS
    elif state == "view":
        data = data[:150]
    elif state == "backed":
        data.write_h5ad(tmp_path / "cells.h5ad")
        data = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    report = drcore.score(data, "X_umap", labels="type", per_row=True)
    assert report.metrics == pytest.approx(drcore.score(ROWS, XY, labels=LABELS).metrics)
    assert report.rows.ids == IDS
    assert {cluster.name for cluster in report.clusters} == {"type 0", "type 1", "type 2"}
    assert rho(data, "umap", matrix="X_pca") == pytest.approx(rho(ROWS[:, :4], XY))
    assert rho(data, shuffled(MAP.set_axis(IDS))) == pytest.approx(RHO)
    with pytest.raises(InputError, match=r"embedding: .* nothing called 'tsne'; it has .*X_umap"):
        drcore.score(data, "tsne")


def test_everything_that_takes_data_takes_an_anndata():
    data = cells(ROWS, LABELS, IDS)
    assert drcore.embed(data, "pca") == pytest.approx(drcore.embed(ROWS, "pca"))
    basemap = drcore.Basemap.fit(data, embedding="X_umap", labels="type")
    assert basemap.labels == ("type 0", "type 1", "type 2")
    assert [result.id for result in basemap.addplot(data[:2])] == IDS[:2]
    report = drcore.compare(data, "pca", embeddings={"umap": "X_umap"}, labels="type")
    assert len(report.ranking) == 2


def npz(save, *matrix, **arrays):
    save(file := io.BytesIO(), *matrix, **arrays)
    return file.getvalue()


def test_npz_and_h5ad_files_are_tables(tmp_path):
    cells(ROWS, LABELS, IDS).write_h5ad(path := tmp_path / "cells.h5ad")
    table = drcore.read_table(path)
    assert table.row(3) == [IDS[3], *ROWS[3]]
    assert drcore.read_table(path, matrix="X_umap").row(3) == [IDS[3], *XY[3]]
    files = [
        npz(sparse.save_npz, sparse.csr_array(ROWS).asformat(f)) for f in ("csr", "csc", "coo")
    ]
    files += [npz(np.savez, ROWS, LABELS), npz(np.savez_compressed, X=ROWS, umap=XY)]
    for content in files:
        assert drcore.read_table(content).values == pytest.approx(ROWS)
    both = npz(np.savez, rows=ROWS, umap=XY)
    assert drcore.read_table(both, matrix="umap").values == pytest.approx(XY)
    with pytest.raises(InputError, match="'rows', 'umap'; say with `matrix`"):
        drcore.read_table(both)


def test_damaged_files_are_refused(tmp_path):
    parts = {"format": "csr", "shape": (2, 2), "data": [1.0], "indptr": [0, 1, 1]}
    cells(ROWS, LABELS, IDS).write_h5ad(path := tmp_path / "cells.h5ad")
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file["X/indices"][0] = 10**6
    objects = npz(np.savez, X=ROWS.astype(object))
    for content in npz(np.savez, **parts, indices=[9]), objects, whole[:2000], path.read_bytes():
        with pytest.raises(InputError, match="not a whole"):
            drcore.read_table(content)


@pytest.mark.parametrize("kind", ["link", "storage"])
def test_an_h5ad_cannot_reach_another_file(kind, tmp_path):
    cells(ROWS, LABELS, IDS).write_h5ad(path := tmp_path / "cells.h5ad")
    ROWS.tofile(other := tmp_path / "other")
    with h5py.File(path, "r+") as file:
        del file["X"]
        if kind == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        else:
            file.create_dataset("X", ROWS.shape, "f8", external=[(other, 0, ROWS.nbytes)])
    with pytest.raises(InputError, match="'X' is a link"):
        drcore.read_table(path)


def accuracy(data, embedding, labels):
    return drcore.score(data, embedding, labels=labels, groups="labels").metrics["label_accuracy"]


@pytest.mark.parametrize("index", [IDS, range(150)], ids=["ids", "numbers"])
def test_labels_follow_their_rows(index):
    data, drawn = DATA.set_axis(index), MAP.set_axis(index).assign(kind=LABELS)
    labels = drawn.pop("kind")
    export = shuffled(drawn.assign(kind=labels))
    cases = [
        (data, drawn, shuffled(labels)),
        (shuffled(data), drawn, labels),
        (data, export, "kind"),
        (saved(data, index=True), saved(export, index=True), "kind"),
        (data, drawn, saved(export[["kind"]], index=True)),
        (shuffled(data), shuffled(drawn), shuffled(labels).reset_index(drop=True)),
    ]
    assert [accuracy(*case) for case in cases] == 6 * [1]


def test_labels_of_other_rows_are_refused():
    labels = pd.Series(LABELS, ["Other", *IDS[1:]])
    with pytest.raises(InputError, match=r"labels: .* lacks the ids 'Cell-0'"):
        accuracy(DATA.set_axis(IDS), XY, labels)


def test_labels_that_say_nothing_of_distances_keep_their_order_and_their_spelling():
    for seed in range(10):
        batches = pd.Series(np.random.default_rng(seed).choice(["01", "2", None], 150))
        basemap = drcore.Basemap.fit(shuffled(DATA, seed), embedding=XY, labels=batches)
        assert basemap.labels == ("01", "2", None)
        assert list(basemap.clusters == 0) == list(batches == "01")
