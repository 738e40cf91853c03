"""The batch with which a network is traced. A workload states shapes and work for one sample."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Shape = list[int]


@dataclass(frozen=True)
class Batch:
    size: int
    stated: bool  # By the model. Otherwise it is a prime that can be found again after any reshape or transpose.
    axis: int = 0  # In the first input.

    @classmethod
    def tracer(cls, shapes: Iterable[Sequence[int]]) -> "Batch":
        """A large prime that no axis of these inputs and weights is a multiple of."""
        lengths = {length for shape in shapes for length in shape if length > 0}
        primes = (n for n in itertools.count(1009) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))
        return cls(next(prime for prime in primes if all(length % prime for length in lengths)), stated=False)

    def divides(self, length: int) -> bool:
        return length % self.size == 0

    def repeats(self, shape: Sequence[int]) -> bool:
        """Whether a tensor of this shape, which no sample reaches, is there once for each sample."""
        if self.stated:
            return len(shape) > 2 and shape[0] == self.size
        return any(map(self.divides, shape))

    def sample(self, shape: Sequence[int]) -> Shape:
        if self.axis and self.axis < len(shape) and shape[self.axis] == self.size:
            return [*shape[: self.axis], *shape[self.axis + 1 :]]
        for axis, length in enumerate(shape):
            if self.divides(length):
                rest = [length // self.size] if length > self.size else []
                return [*shape[:axis], *rest, *shape[axis + 1 :]] or [1]
        return list(shape) or [1]

    def shared_out(self, lengths: Sequence[int]) -> Shape | None:
        """The lengths for one sample, with the batch taken from the first that holds it. None if they do not."""
        for axis, length in enumerate(lengths):
            if self.divides(length):
                return [*lengths[:axis], length // self.size, *lengths[axis + 1 :]]
        left, shared = self.size, []
        for length in lengths:  # A stated batch may have been split over several axes.
            part = math.gcd(length, left)
            shared.append(length // part)
            left //= part
        return shared if left == 1 else None

    def squared_in(self, lengths: Sequence[int]) -> bool:
        """Whether work of these lengths grows with the square of the batch. Only a tracer shows that."""
        return not self.stated and math.prod(lengths) % self.size**2 == 0

    def left_out_of(self, lengths: Sequence[int]) -> Shape:
        """The lengths for a batch of 1."""
        return [length // math.gcd(length, self.size ** length.bit_length()) for length in lengths]
