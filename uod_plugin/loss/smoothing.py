"""Label smoothing: equation 11 of the YOLO-UOD paper."""

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


def smooth(targets: Tensor, alpha: float) -> Tensor:
    """Spread a share `alpha` of each (…, classes) target over all classes. Background stays at zero."""
    return targets * (1 - alpha) + alpha * targets.mean(-1, keepdim=True)


class SmoothedBCE(nn.Module):
    """Binary cross-entropy of (…, classes) logits against smoothed targets, not reduced."""

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self.alpha = alpha

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, smooth(targets, self.alpha), reduction="none")
