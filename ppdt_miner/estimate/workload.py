"""All that an estimate goes by."""

from dataclasses import dataclass
from typing import Self

from ppdt_core.learning.options import Partition, TrainingOptions, under_floor
from ppdt_core.model.shape import Sizes
from ppdt_miner.run import Run


@dataclass(frozen=True)
class Workload:
    sizes: Sizes
    options: TrainingOptions  # under the floor that is in force
    partition: Partition
    has_dealer: bool
    # Whether a dealer without a table or a relay sees how much work each level of a tree takes.
    is_watched: bool = False
    # Whether the IDs had to be matched. Parties that have the same IDs skip that.
    was_matched: bool = False
    folds: int = 0  # of a validation
    comparisons: int = 0  # its further sets of folds, each without some parties' columns

    @classmethod
    def of(cls, run: Run, sizes: Sizes) -> Self:
        job = run.job
        # Of vertical parties, only the holders follow the tree.
        follows = job.partition is Partition.HORIZONTAL and run.dealer in run.owners
        folds = len(run.owners) if job.by_site else job.folds
        return cls(
            sizes,
            under_floor(job.training, run.floor),
            job.partition,
            has_dealer=bool(run.dealer),
            is_watched=run.is_relayed or bool(run.dealer and not follows),
            was_matched=run.has_progressed,  # No other work reports any before the estimate.
            folds=folds if job.kind.has_folds else 0,
            comparisons=len(run.comparisons),
        )

    @property
    def is_vertical(self) -> bool:
        return self.partition is Partition.VERTICAL

    @property
    def is_uniform(self) -> bool:
        """Whether every node of one tree takes the same work, so that none shows its size."""
        return self.options.has_floor and self.is_watched

    @property
    def slots(self) -> int:
        """Each column's bins, and one more for its missing values."""
        return self.sizes.bins + self.sizes.columns

    @property
    def models(self) -> int:
        return max(self.folds, 1) * (1 + self.comparisons)

    @property
    def full_models(self) -> float:
        """The same, where a model that lacks some parties' columns counts as half."""
        return max(self.folds, 1) * (1 + self.comparisons / 2)

    @property
    def trained_rows(self) -> float:
        """Of each model."""
        return self.sizes.rows * (1 - 1 / self.folds if self.folds else 1)
