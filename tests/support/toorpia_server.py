"""A stand-in for the hosted toorPIA on loopback. It draws the first two principal components."""

import gzip
import json
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

KEY = "key-for-tests"


class ToorpiaServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.maps, self.requests = [], []
        self.override = None
        """A status and a body to answer uploads with, or an event to hang on."""
        url = f"http://127.0.0.1:{self.server_port}/"
        self.variables = {"TOORPIA_API_URL": url, "TOORPIA_API_KEY": KEY, "NO_PROXY": "127.0.0.1"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.requestline.split()[1]
        self.server.requests.append(path)
        if path == "/auth/login":
            key = json.loads(body)["apiKey"]
            status, reply = (200, {"sessionKey": "s"}) if key == KEY else (401, f"bad key {key}")
        elif isinstance(self.server.override, threading.Event):
            self.server.override.wait(60)
            return
        else:
            status, reply = self.server.override or (200, self._draw(path, body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def _draw(self, path, body):
        form = message_from_bytes(
            f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body
        )
        fields = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        rows = np.loadtxt(gzip.decompress(fields["files"]).splitlines(), delimiter=",", ndmin=2)
        if path == "/data/addplot_embedding":
            return {"resdata": (rows @ self.server.maps[int(fields["mapNo"]) - 1]).tolist()}
        assert path == "/data/basemap_embedding"
        assert fields["l2_normalization"] == b"false"
        axes = np.linalg.svd(rows, full_matrices=False).Vh[[0, min(1, rows.shape[1] - 1)]].T
        self.server.maps.append(axes)
        return {"resdata": {"baseXyData": (rows @ axes).tolist(), "mapNo": len(self.server.maps)}}

    def log_message(self, *_):
        pass
