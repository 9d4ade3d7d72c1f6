"""The Hugging Face hub, from inside a sandbox that has no network.

With --download, the hub's client talks to a mirror in this process, which asks Headroom for each page. Headroom gives
only the header of a safetensors file. Without it, the client is offline and has the user's own cache.
"""

from __future__ import annotations

import functools
import hashlib
import http.server
import json
import sys
import tempfile
import threading
from typing import Any

from .. import link, patches, remarks, settings

_revisions: dict[str, str] = {}  # by the commit that stands for each


def _digest(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


@functools.lru_cache(maxsize=8)
def _fetch(path: str) -> tuple[dict[str, Any], bytes]:
    for commit, revision in _revisions.items():
        path = path.replace(commit, revision)
    text, _, body = link.ask("fetch", path=path).partition(b"\n")
    head = json.loads(text)
    if not head["commit"] and "/resolve/" in path:  # the client needs one, and some mirrors name it only for HEAD
        revision = path.split("/resolve/")[1].split("/")[0]
        head["commit"] = revision if len(revision) == 40 else _digest(revision.encode())
        _revisions[head["commit"]] = revision
    return head, body


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self) -> bytes:
        head, body = _fetch(self.path)
        self.send_response(head["status"])
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{_digest(body)}"')
        for name, key in (("X-Repo-Commit", "commit"), ("X-Error-Code", "error_code")):
            if head.get(key):
                self.send_header(name, head[key])
        self.end_headers()
        return body

    def do_GET(self) -> None:
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_: Any) -> None:
        pass


def adapt_constants(constants: Any) -> None:
    if not settings.DOWNLOADS:
        return
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    constants.ENDPOINT = f"http://127.0.0.1:{server.server_port}"
    constants.HUGGINGFACE_CO_URL_TEMPLATE = constants.ENDPOINT + "/{repo_id}/resolve/{revision}/{filename}"


def _created(_original: Any, _api: Any, repo_id: str, *_: Any, **__: Any) -> Any:
    from huggingface_hub import RepoUrl, constants

    return RepoUrl(f"{constants.ENDPOINT}/{repo_id if '/' in repo_id else 'dry-run/' + repo_id}")


def adapt_api(module: Any) -> None:
    """A push could not leave the sandbox anyway. It is skipped, so that the script goes on."""
    for name in ("upload_file", "upload_folder", "create_commit", "create_branch", "create_tag"):
        patches.around(module.HfApi, name, patches.skip)
    patches.around(module.HfApi, "create_repo", _created)
    for name in ("upload_file", "upload_folder", "create_commit", "create_branch", "create_tag", "create_repo"):
        setattr(module, name, getattr(module.api, name))


def _snapshot(original: Any, *args: Any, **options: Any) -> Any:
    """axolotl first asks whether a data set exists. One that is not at hand is made up later."""
    try:
        return original(*args, **options)
    except OSError:
        if options.get("repo_type") != "dataset" or "axolotl" not in sys.modules:
            raise
    return tempfile.mkdtemp()


def adapt_snapshots(module: Any) -> None:
    patches.around(module, "snapshot_download", _snapshot)


def _kernelize(original: Any, *args: Any, **options: Any) -> None:
    if "hub kernels" in remarks.unchecked:
        return
    try:
        original(*args, **options)
    except (OSError, ValueError):
        remedy = "They could not be downloaded." if settings.DOWNLOADS else "--download fetches them."
        message = f"transformers would use kernels from the hub, and its own layers stood in for them. {remedy}"
        remarks.doubt("hub_kernels", "hub kernels", "the real run would use kernels from the hub", message)


def adapt_kernels(module: Any) -> None:
    patches.around(module, "kernelize", _kernelize)
