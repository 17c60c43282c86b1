"""Attention as a layer with learned matrices."""

from torch import Tensor, nn

from course_lib.errors import CourseError, choose
from course_lib.ops.attention import SCORES, as_maps, as_rows, attend, attention_weights


class Attention(nn.Module):
    """Self-attention over `(M, C, H, W)`, or cross-attention when it is given a second input.

    There is no residual connection and no code for position: both are the caller's choice.
    """

    def __init__(
        self,
        channels: int,
        other_channels: int | None = None,
        heads: int = 1,
        score: str = "scaled",
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        if heads < 1 or channels % heads:
            raise CourseError(f"Cannot share {channels} channels between {heads} heads.")
        self.heads = heads
        self.score = choose("score", score, SCORES)
        self.temperature = temperature
        self.query = nn.Linear(channels, channels, bias=False)
        self.key = nn.Linear(other_channels or channels, channels, bias=False)
        self.value = nn.Linear(other_channels or channels, channels, bias=False)
        self.output = nn.Linear(channels, channels, bias=False)

    def forward(
        self, x: Tensor, other: Tensor | None = None, need_weights: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The output, and with `need_weights` also every head's A, `(M, heads, N, N')`.

        A gradient penalty needs second derivatives, which only the path with weights has.
        """
        rows, s = as_rows(x), as_rows(x if other is None else other)
        q, k, v = map(self.split_heads, (self.query(rows), self.key(s), self.value(s)))
        if need_weights:
            weights = attention_weights(q, k, self.score, self.temperature)
            return self.join_heads(weights @ v, x), weights
        return self.join_heads(attend(q, k, v, self.score, self.temperature), x)

    def split_heads(self, rows: Tensor) -> Tensor:
        """`(M, N, C)` as `(M, heads, N, C / heads)`."""
        return rows.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def join_heads(self, heads: Tensor, like: Tensor) -> Tensor:
        """Lay the heads side by side, mix them, and return to `(M, C, H, W)`."""
        return as_maps(self.output(heads.transpose(1, 2).flatten(2)), like)
