"""A GPU for machines that have none."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda")
needs_cuda = pytest.mark.skipif(torch.cuda.device_count() == 0, reason="no CUDA device")


class SimulatedCard(TorchFunctionMode):
    """Marks the tensors that are sent to CUDA, and refuses to mix them with others or to show them to NumPy."""

    def __init__(self, is_full=False):
        super().__init__()
        self.is_full, self.calls = is_full, set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        marks = {hasattr(tensor, "on_card") for tensor in tensors}
        assert len(marks) < 2, f"{name} mixes devices"
        there = True in marks
        if there and function == torch.Tensor.device.__get__:
            return CUDA
        if there and function == torch.Tensor.is_cpu.__get__:
            return False
        assert not (there and name in ("numpy", "__array__")), "NumPy cannot read a GPU's memory"
        if (name == "cpu" and there) or (name == "to" and args[1] is CUDA):
            function, args, there = torch.clone, args[:1], name == "to"
        elif kwargs.get("device") is CUDA:
            kwargs["device"], there = "cpu", True
        if there:
            self.calls.add(name)
            if self.is_full and name in ("linalg_qr", "linalg_eigh"):
                raise torch.OutOfMemoryError("CUDA out of memory")
        result = function(*args, **kwargs)
        for leaf in tree_leaves(result):
            if there and isinstance(leaf, torch.Tensor):
                leaf.on_card = True
        return result

    def hold(self, module):
        """What `module.to(CUDA)` does on a real one."""
        for tensor in [*module.parameters(), *module.buffers()]:
            tensor.on_card = True
        module._device = torch.device("cuda", 0)
