"""`--init`: starting from another model's weights."""

from collections import Counter
from contextlib import suppress

from course_lib.methods.contract import Method
from course_lib.training.checkpoints import DamagedFile, find_model, read_tensors
from course_lib.training.folder import RunFolder
from course_lib.training.updates import under


def reuse_weights(method: Method, model: str) -> str:
    """Copy every tensor that fits, and say what was reused. A run also lends its critics."""
    path = find_model(model)
    donor, run = read_tensors(path), RunFolder(path.parent)
    if path == run.model and run.state.exists():
        with suppress(DamagedFile):  # this is the way out for such a run: its critics start anew
            donor = under("method", read_tensors(run.state)) | donor
    own = method.state_dict()
    fitting = {name: x for name, x in donor.items() if name in own and own[name].shape == x.shape}
    method.load_state_dict(fitting, strict=False)
    reused: Counter[str] = Counter()
    for name, parameter in method.named_parameters():
        reused[name.partition(".")[0]] += parameter.numel() * (name in fitting)
    shares = (
        f"{name} {reused[name] / count:.0%} reused" if reused[name] else f"{name} new"
        for name, count in method.parameter_counts().items()
    )
    return f"{model}: {', '.join(shares)}"
