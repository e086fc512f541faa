"""The migration from format version 1, which reads only the kept part.

That version's document was a tree of `fields`, in which `{"$array": name}` stood for a member.
"""

from collections.abc import Mapping
from typing import Any

from drcore.numerics.arrays import Numbers


def migrate(
    document: dict[str, Any], archive: Mapping[str, Numbers]
) -> tuple[dict[str, Any], dict[str, Numbers]]:
    """The document and the arrays, as version 2 has them."""
    fields = document["fields"]
    table = fields["table"]
    geometry = fields["geometry"]
    schema = geometry["schema"]
    categories = [
        {
            "column": category["column"],
            "levels": category["levels"],
            "rare_levels": category["rare"],
            "new_level_rate": category["novelty"],
        }
        for category in schema["categories"]
    ]
    same = ["method", "params", "seed", "false_alarm_rate", "given_weights", "labels", "fidelity"]
    migrated = {name: fields[name] for name in same} | {
        "format_version": 2,
        "columns": schema["columns"],
        "columns_named": table["names"] is not None,
        "texts": table["words"],
        "decimal": table["origin"]["decimal"],
        "reader_notes": table["origin"]["notes"],
        "preprocess": geometry["kind"],
        "roles": schema["roles"],
        "categories": categories,
        "sentinels": schema["sentinels"],
    }
    references = {
        "rows": table["values"],
        "coordinates": fields["coordinates"],
        "clusters": fields["clusters"],
        "row_fidelity": fields["row_fidelity"],
        "empty_counts": geometry["gaps"],
        "monitored": geometry["watched"],
    }
    if weighting := geometry["weighting"]:
        for name in "centre", "scale", "fences", "weights":
            references[f"weighting/{name}"] = weighting[name]
    return migrated, {name: archive[node["$array"]] for name, node in references.items()}
