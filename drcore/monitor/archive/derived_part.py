"""The derived part of a basemap file: the members under `derived/`, which spare a load its fit."""

from collections.abc import Mapping

import numpy as np

from drcore.monitor.archive import DERIVED_VERSION
from drcore.monitor.calibration import Calibration
from drcore.monitor.derived import DerivedPart
from drcore.monitor.detector import Detector
from drcore.monitor.search import InvertedFileIndex
from drcore.monitor.standardiser import Standardiser
from drcore.numerics.arrays import Numbers, check_shapes


def to_members(derived: DerivedPart) -> dict[str, Numbers]:
    detector = derived.detector
    members = {
        "derived/version": np.array([DERIVED_VERSION], np.int64),
        "derived/mean": detector.standardiser.mean,
        "derived/deviation": detector.standardiser.deviation,
        "derived/local_scales": detector.local_scales,
        "derived/mode_factors": detector.mode_factors,
        "derived/column_limits": detector.column_limits,
        "derived/calibration/offsets": detector.calibration.offsets,
        "derived/calibration/medians": detector.calibration.medians,
        "derived/calibration/scales": detector.calibration.scales,
        "derived/calibration/held_out": detector.calibration.held_out,
        "derived/left_out": derived.left_out,
        "derived/expansions": derived.expansions,
        **_index_members(detector.index, "derived/index"),
    }
    if derived.map_index:
        members |= _index_members(derived.map_index, "derived/map_index")
    return members


def from_members(archive: Mapping[str, Numbers]) -> DerivedPart:
    detector = Detector(
        standardiser=Standardiser(archive["derived/mean"], archive["derived/deviation"]),
        index=_read_index(archive, "derived/index"),
        local_scales=archive["derived/local_scales"],
        mode_factors=archive["derived/mode_factors"],
        calibration=Calibration(
            offsets=archive["derived/calibration/offsets"],
            medians=archive["derived/calibration/medians"],
            scales=archive["derived/calibration/scales"],
            held_out=archive["derived/calibration/held_out"],
        ),
        column_limits=archive["derived/column_limits"],
    )
    has_map_index = any(name.startswith("derived/map_index/") for name in archive)
    return DerivedPart(
        detector=detector,
        map_index=_read_index(archive, "derived/map_index") if has_map_index else None,
        left_out=archive["derived/left_out"],
        expansions=archive["derived/expansions"],
    )


def _index_members(index: InvertedFileIndex, folder: str) -> dict[str, Numbers]:
    return {
        f"{folder}/axes": index.axes,
        f"{folder}/precisions": index.precisions,
        f"{folder}/ridge": np.array([index.ridge]),
        f"{folder}/bounds": index.bounds,
        f"{folder}/rows": index.rows,
        f"{folder}/row_numbers": index.row_numbers,
        f"{folder}/cell_centres": index.cell_centres,
        f"{folder}/cell_starts": index.cell_starts,
    }


def _read_index(archive: Mapping[str, Numbers], folder: str) -> InvertedFileIndex:
    ridge = archive[f"{folder}/ridge"]
    check_shapes(np.float64, (1,), ridge)
    return InvertedFileIndex(
        axes=archive[f"{folder}/axes"],
        precisions=archive[f"{folder}/precisions"],
        ridge=ridge.item(),
        bounds=archive[f"{folder}/bounds"],
        rows=archive[f"{folder}/rows"],
        row_numbers=archive[f"{folder}/row_numbers"],
        cell_centres=archive[f"{folder}/cell_centres"],
        cell_starts=archive[f"{folder}/cell_starts"],
    )
