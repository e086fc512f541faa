"""One use of the vendor's client: from rows.npy to reply.npz in the current folder.

Arguments: the seconds allowed and, to add the rows to a map instead of fitting one, its number.
"""

import signal
import sys
from typing import Any

import numpy as np


def main(seconds: float, map_number: int | None) -> None:
    signal.alarm(int(seconds) + 5)  # Ends this process even if its parent was killed.
    from toorpia import toorPIA

    client = toorPIA()
    rows = np.load("rows.npy")
    if map_number is None:
        reply = _checked(client.basemap_embedding(rows, l2_normalization=False))
        coordinates = reply["xyData"]
        map_number = reply["mapNo"]
    else:
        # The service judges a batch as a whole, so the published benchmark sends single rows.
        replies = [_checked(client.addplot_embedding(row[None], mapNo=map_number)) for row in rows]
        coordinates = np.concatenate([reply["xyData"] for reply in replies])
    np.savez("reply.npz", coordinates=np.array(coordinates, float), map_number=int(map_number))


def _checked(reply: Any) -> Any:
    if reply is None:  # The client has printed why.
        sys.exit(1)
    return reply


if __name__ == "__main__":
    sys.excepthook = lambda kind, error, _: print(f"{kind.__name__}: {error}")
    main(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
