"""The checkpoints that a task keeps as models. They lie beside its final model, and share that file's fate."""

from dataclasses import dataclass
from pathlib import Path

from fedflow.home import AttemptKey, Home
from fedflow.spec.model_file import NPZ

MOST_KEPT = 100  # for each task; the newest stay


@dataclass(frozen=True)
class Kept:
    """Shared by a task's attempts, until a rerun makes it start over."""

    folder: Path
    first_attempt: int

    @classmethod
    def of(cls, home: Home, key: AttemptKey, first_attempt: int) -> "Kept":
        return cls(home.output_model(key).parent, first_attempt)

    def path(self, step: int) -> Path:
        plain = self.folder / f"checkpoint-{self.first_attempt}-{step:d}.json"
        return plain.with_suffix(NPZ) if plain.with_suffix(NPZ).exists() else plain

    def steps(self) -> list[int]:
        paths = self.folder.glob(f"checkpoint-{self.first_attempt}-*")
        return sorted(int(path.stem.rpartition("-")[2]) for path in paths)

    def of_any_run(self) -> bool:
        return any(self.folder.glob("checkpoint-*"))

    def trim(self, newest: int) -> None:
        """Drop the oldest, and any later steps, which an abandoned attempt left."""
        steps = self.steps()
        for step in set(steps) - set([step for step in steps if step <= newest][-MOST_KEPT:]):
            self.path(step).unlink(missing_ok=True)
