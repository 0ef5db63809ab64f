"""The estimator that scored a corpus."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from afdb.articulation.estimator import Estimator, load_estimator
from afdb.errors import AfdbError
from afdb.store.files import sha256
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.workers import limit_torch_threads

_LOADING = threading.Lock()
_loaded: dict[tuple[str, str], Estimator] = {}


@dataclass(frozen=True)
class Weights:
    """An estimator that can travel to a worker on another machine."""

    digest: str
    content: bytes = field(repr=False)
    device: str = "auto"

    @classmethod
    def read(cls, path: Path, device: str = "auto") -> "Weights":
        return cls(sha256(path), path.read_bytes(), device)

    def on_worker(self) -> Estimator:
        """The estimator, loaded once a process. Call it from a function given to `parallel_map`."""
        with _LOADING:
            if (key := (self.digest, self.device)) not in _loaded:
                with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    path = Path(folder, f"{self.digest}.safetensors")
                    path.write_bytes(self.content)
                    _loaded.clear()
                    _loaded[key] = load_estimator(path, self.device)
            limit_torch_threads()
            return _loaded[key]


def corpus_weights(snapshot: Snapshot) -> Path:
    """The file of the weights that made the corpus's scores."""
    if (name := snapshot.manifest.attachments.get("estimator")) is None:
        raise AfdbError(f"{snapshot.root} has no estimator, as no audio was ingested into it")
    path = snapshot.root / name
    if not path.exists() or sha256(path) != path.stem:
        raise UnreadableFileError(f"{snapshot.root}: {name} is missing or damaged. Run `afdb check`.")
    return path


def corpus_estimator(snapshot: Snapshot, device: str = "auto") -> Estimator:
    return load_estimator(corpus_weights(snapshot), device)
