"""What an imported workload does not count exactly, and the warnings that say so."""

import re
import warnings
from collections import Counter
from collections.abc import Collection

from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.batch import Batch

# The names of ONNX's and PyTorch's operators that do far more than one operation for each element that they move.
_ARITHMETIC = re.compile(
    r"matmul|gemm|mm($|_)|conv(?!ert)|attention|attn|lstm|gru|rnn|moe|^linear|svm|[dft]ft|[cp]dist|euclidean_dist"
    r"|linalg_(?!vector_norm|cross)|(?<!re)solve|cholesky|inverse|^det$",
    re.IGNORECASE,
)
# Work for a whole step that is less than this part of one sample's is not worth a warning.
_NEGLIGIBLE = 1e-3


def is_arithmetic(kind: str) -> bool:
    return _ARITHMETIC.search(kind) is not None


def listed(names: Collection[str]) -> str:
    first = list(names)[:3]
    return ", ".join(first) + (f" and {len(names) - len(first)} more" if len(names) > len(first) else "")


def _counted(kinds: dict[str, int]) -> str:
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(kinds.items()))


class Caveats:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.generic: Counter[str] = Counter()  # Operators without a layer of their own, by kind.
        self.of_weights: Counter[str] = Counter()  # The FLOP of products that no sample reaches, by name.
        self.across_samples: Counter[str] = Counter()  # Products in which each sample meets the others.
        self.others: list[str] = []  # Whole warnings, which only one importer can give.
        self._without_batch: Counter[str] = Counter()

    def note_without_batch(self, name: str) -> None:
        """A product of an activation that has lost the batch, such as a mean over it."""
        self._without_batch[name] += 1
        if self._without_batch[name] == self._batch.size and not self._batch.stated:
            raise InputError(
                f"{name}: runs once for each index of the input's first axis, which is taken as the batch; "
                "put the batch first, and give the network all samples at once"
            )

    def warn(self, forward_flops: float) -> None:
        messages = [*self.others]
        if self.generic:
            messages.append(f"these operators are costed by their memory traffic alone: {_counted(self.generic)}")
        if heavy := {kind: count for kind, count in self.generic.items() if is_arithmetic(kind)}:
            messages.append(
                f"the arithmetic of {_counted(heavy)} is not counted, so the step will be too short; "
                "state it in `coarse` layers, or import a profile"
            )
        if self.of_weights.total() > _NEGLIGIBLE * forward_flops:
            messages.append(
                f"products that no sample reaches are left out: {listed(self.of_weights)}. They take "
                f"{self.of_weights.total():,} FLOP in a forward pass of any batch, and one sample takes "
                f"{forward_flops:,.0f}"
            )
        if self.across_samples:
            messages.append(
                f"these products pair each sample with the others, and are counted as for a batch of "
                f"{self._batch.size if self._batch.stated else 1}: {listed(self.across_samples)}. "
                "If they should not, the input's first axis is not the batch"
            )
        if self._without_batch:
            messages.append(
                f"these products have no batch axis, and are counted in full for each sample: "
                f"{listed(self._without_batch)}"
            )
        for message in messages:
            warnings.warn(message, PredictionWarning, stacklevel=5)
