"""Added points are read as the basemap's rows were."""

from drcore.errors import InputError, prefix_errors
from drcore.tables.names import match_names
from drcore.tables.readers.files import with_options_applied
from drcore.tables.readers.options import ReadOptions
from drcore.tables.spellings import ambiguity_error
from drcore.tables.table import Provenance, Table
from drcore.tables.waveforms.reading import as_spectra


def is_long(points: Table, fitted: Provenance) -> bool:
    """Whether the points have yet to be pivoted, as the fitted rows were."""
    if not fitted.options.pivot or not points.names or points.origin.options.pivot:
        return False
    return None not in match_names(fitted.options.pivot, points.names)


def as_fitted(points: Table, fitted: Provenance) -> Table:
    """With the same words empty, pivoted or as spectra, and with any empty rows in their places.

    To do this twice changes nothing.
    """
    options = fitted.options
    with prefix_errors("points"):
        if points.origin.doubtful and fitted.decimal == ",":
            doubt = ambiguity_error(points.origin.doubtful)
            raise InputError(f"the normal rows had decimal commas, so {doubt}")
        if options.window:
            return as_spectra(points, options)
        if is_long(points, fitted):
            said = points.origin.options.model_dump(exclude_defaults=True, exclude={"missing"})
            return with_options_applied(points, options.model_copy(update=said), fitted)
        if options.missing:
            points = with_options_applied(points, ReadOptions(missing=options.missing), fitted)
    return points.with_empty_rows()
