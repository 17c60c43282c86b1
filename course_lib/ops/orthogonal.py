"""Gradients with their singular values evened out, after Muon (Jordan et al. 2024).

A layer's gradient is dominated by a few directions, and the rest, which hold the fine detail, are
learned slowly. Replacing U S Vᵀ by U Vᵀ gives them all the same pace.
"""

import torch
from torch import Tensor

# Five rounds of s → as + bs³ + cs⁵ take every s from 0.002 to 1 into the range 0.65 to 1.25.
ROUNDS, A, B, C = 5, 3.4445, -4.775, 2.0315
TINY = 1e-20


def orthogonalised(gradient: Tensor) -> Tensor:
    """Roughly U Vᵀ, at the gradient's own length. A kernel counts as one row for each filter."""
    x = gradient.flatten(1)
    if x.shape[0] > x.shape[1]:
        return orthogonalised(x.T).T.reshape(gradient.shape)
    length = x.norm()
    x = x / (length + TINY)
    # Each round multiplies x by a polynomial in x xᵀ, so only small square matrices are needed.
    gram, product = x @ x.T, torch.eye(len(x), dtype=x.dtype, device=x.device)
    for _ in range(ROUNDS):
        factor = torch.addmm(gram, gram, gram, beta=B, alpha=C)
        factor.diagonal().add_(A)
        gram, product = factor @ gram @ factor, factor @ product
    x = product @ x
    return (x * (length / (x.norm() + TINY))).reshape(gradient.shape)
