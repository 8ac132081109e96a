"""Writes random tensor programs as Python source, so that a failing one can be read and rerun."""

import contextlib
import random
import re

import torch
from inputs import CPU_DTYPES, sample

SHAPES = [
    (70,),
    (24, 16),
    (17, 300),
    (6, 6),
    (33, 33),
    (4, 5, 8),
    (2, 1100),
    (130, 3),
    (3, 3, 3, 3),
]
# Few dtypes in a program make for long chains; float32 is the most used.
DTYPES = [*CPU_DTYPES, *[torch.float32] * 5]
# Exact in every floating-point dtype.
NUMBERS = [2, 3, -1, 0.5, -1.25]
MAX_ELEMENTS = 20_000

# In a template, {a}, {b} and {c} are tensors, {n} is a number and {dim} is a dimension of {a}.
EXACT_EXPRESSIONS = [
    "-{a}",
    "{a}.abs()",
    "{a}.relu()",
    "{a}.clone()",
    "{a}.contiguous()",
    "{a}.isfinite()",
    "{a}.clamp(-2, 3)",
    "({a} + {b})",
    "({a} - {b})",
    "({a} * {b})",
    "({a} + {n})",
    "({n} - {a})",
    "({a} * {n})",
    "({a} / {n})",
    "({a} * torch.tensor({n}))",
    "({a} < {b})",
    "({a} != {n})",
    "torch.minimum({a}, {b})",
    "torch.maximum({a}, {b})",
    "torch.where({a} > {n}, {b}, {c})",
    "torch.full_like({a}, 3)",
    "({a} + torch.arange({a}.size(-1), device=device))",
    "{a}.float()",
    "{a}.double()",
    "{a}.half()",
    "{a}.bfloat16()",
    "{a}.bool()",
    # A float that is NaN or out of range has no defined integer value.
    "torch.where({a}.isfinite(), {a}, 0).clamp(-100, 100).int()",
    "{a}.max()",
    "{a}.argmin()",
    "{a}.amin({dim})",
    "{a}.amax({dim}, keepdim=True)",
    "{a}.min({dim}).values",
    "{a}.max({dim}, keepdim=True).indices",
    "({a} > 0).sum({dim})",
    # Pending results that are read through a view.
    "({a} + {n})[1:]",
    "({a} * {b})[..., :-1]",
    "(-{a}).transpose({dim}, -1).contiguous()",
    "({a} * ({b} + {n})[..., :1])",
    "({a} - ({b} * {n})[:1])",
    "({a} + (-{a}).flip({dim}))",
    "({a} * 2).unfold({dim}, 2, 1).amax(-1)",
    "(lambda t: t[1:] - t[:-1])({a} + {b})",
    "({a} * torch.arange({a}.size(0) * 2, device=device)[1::2].view(-1, *[1] * ({a}.dim() - 1)))",
    # Several reductions of one input, and work on their results.
    "({a}.amax({dim}) - {a}.amin({dim}))",
    "({a}.max({dim}).indices + {a}.min({dim}).indices * ({a} > 0).sum({dim}))",
    "({a}.max() * {n} + {b}.amin())",
    # Rows.
    "({a} - {a}.amax(-1, keepdim=True))",
    "(lambda t: t * t.amax(-1, keepdim=True) + {b})({a} - {a}.amin(-1, keepdim=True))",
    "({a}[..., None] < {b}[..., None, :5]).sum(-1).min(-1).indices",
    # Kinds that take whole arrays. Products of zeros and ones are exact.
    "{a}.sort(dim={dim}, stable=True).indices",
    "torch.max_pool2d({a}[None], 3, 1, 1)[0]",
    "(torch.ops.aten.max_pool2d_with_indices({a}[None], 2)[1] * {n})",
    "torch.ops.aten.upsample_nearest1d({a}.float(), [7]).relu()",
    "torch.ops.aten.reflection_pad1d({a}, (2, 1))",
    "(({a} > 0).float() @ ({b} > 0).float().mT)",
    "(({a} > 0).double().mT @ ({b} < {n}).double() * {n})",
    "({c} + ({a} > 0).float() @ ({b} > 0).float().mT @ ({c} > 0).float())",
]
# These round differently from CPU, or can turn the sign of a zero into that of an infinity.
INEXACT_EXPRESSIONS = [
    "{a}.exp()",
    "{a}.abs().log()",
    "{a}.abs().sqrt()",
    "{a}.sin()",
    "{a}.cos()",
    "{a}.tanh()",
    "{a}.sigmoid()",
    "({a} / {b})",
    "({a} ** 2)",
    "({a}.abs() ** {b})",
    "torch.add({a}, {b}, alpha=3)",
    "({a} * 0.1 + {b})",
    "({a} * torch.linspace(-1, 2, {a}.size(-1), device=device))",
    "{a}.sum()",
    "{a}.sum({dim})",
    "{a}.sum({dim}, keepdim=True)",
    "{a}.mean({dim}, keepdim=True)",
    "{a}.softmax({dim})",
    "{a}.var({dim}, correction=0)",
    "({a}.sum({dim}) / {a}.square().sum({dim}).add({n}).sqrt())",
    "(({a} - {a}.mean(-1, keepdim=True)) * {a}.square().mean(-1, keepdim=True).rsqrt() * {b})",
    "torch.addcmul({a}, {b}, {c}, value={n})",
    "({a} * torch.rand({a}.size(-1) + 1, device=device)[1:])",
    "({a} + torch.randn({a}.shape, device=device)[:1])",
    "({a} @ {b}.mT)",
    "({a}.mT @ {b}).tanh()",
    "torch.addmm({c}[:1, :1], {a}, {b}.mT, alpha={n})",
    "({a} + torch.conv1d({a}, {b}.flatten()[:3].expand({a}.size(-2), {a}.size(-2), 3), padding=1))",
    "({b} + torch.nn.functional.avg_pool2d({a}[None], 3, 1, 1, count_include_pad=False)[0])",
    "torch.conv_transpose1d({a}, {b}[..., :2].reshape(-1, 1, 2), stride=2).relu()",
    "({a} + torch.nn.functional.scaled_dot_product_attention({a}, {b}, {c}))",
]
VIEWS = [
    "{a}.transpose(0, -1)",
    "{a}.transpose({dim}, -1)",
    "{a}[1:]",
    "{a}[:-1]",
    "{a}[..., ::2]",
    "{a}[..., 1::2]",
    "{a}[..., :1]",
    "{a}.select({dim}, -1)",
    "{a}.unsqueeze({dim})",
    "{a}.expand(2, *{a}.shape)",
    "{a}.expand_as({b})",
    "{a}.reshape(-1)",
    "{a}.diagonal()",
    "{a}.unfold({dim}, 2, 1)",
]
# Each writes {a}.
UPDATES = [
    "{a}.neg_()",
    "{a}.clamp_(-2, 3)",
    "{a}.fill_(2)",
    "{a}.mul_({n})",
    "{a}.add_({b})",
    "{a}.mul_({b})",
    "{a}.copy_({b})",
    "torch.sub({b}, {c}, out={a})",
    "{a}.sub_({a}.amax(-1, keepdim=True))",
    "{a}.copy_((-{a}).flip(0))",
    "{a}.add_({b}.amin(0))",
    "{a}.add_(({a} > 0).to({a}.dtype) @ ({b} > 0).to({a}.dtype).mT @ ({b} > 0).to({a}.dtype) > 9)",
]


def run(source, device):
    """Returns what the program read on its way, then each tensor that it kept."""
    scope = _new_scope(device)
    torch.manual_seed(0)
    exec(source, scope)
    return scope["reads"] + [value for value in scope.values() if isinstance(value, torch.Tensor)]


def write(seed, exact):
    """With `exact`, the program uses only operators that must equal CPU's."""
    return _Writer(seed, exact).program()


def _new_scope(device):
    return {"torch": torch, "sample": sample, "device": device, "reads": []}


def _addresses(tensor):
    count = tensor.untyped_storage().nbytes() // tensor.itemsize
    return torch.arange(count).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _is_well_defined(destination, source):
    """Whether an elementwise update has one outcome, whatever order the elements go in."""
    if not torch.can_cast(source.dtype, destination.dtype):
        return False
    written, read = _addresses(destination), _addresses(source).expand(destination.shape)
    if written.unique().numel() < written.numel():
        return False
    is_separate = source.untyped_storage().data_ptr() != destination.untyped_storage().data_ptr()
    return is_separate or torch.equal(written, read) or not torch.isin(read, written).any()


class _Writer:
    """Runs each statement on CPU as it is written, and keeps only those that CPU accepts."""

    def __init__(self, seed, exact):
        self.random = random.Random(seed)
        self.expressions = EXACT_EXPRESSIONS + ([] if exact else 2 * INEXACT_EXPRESSIONS)
        self.shape = self.random.choice(SHAPES)
        self.dtypes = self.random.sample(DTYPES, 2)
        self.scope = _new_scope("cpu")
        self.names = []
        self.lines = []

    def program(self):
        self.upload()
        self.upload()
        weights = {self.compute: 9, self.view: 4, self.update: 5, self.drop: 3}
        weights |= {self.upload: 1, self.read: 0.5}
        length = self.random.randint(10, 30)
        while len(self.lines) < length:
            (statement,) = self.random.choices(list(weights), list(weights.values()))
            with contextlib.suppress(RuntimeError, IndexError):
                statement()
        return "\n".join(self.lines)

    def upload(self):
        shape = [1 if self.random.random() < 0.15 else size for size in self.shape]
        dtype = self.random.choice(self.dtypes)
        self.assign(f"sample({shape}, {dtype}, seed={len(self.lines)}).to(device)")

    def compute(self):
        expression = self.name()
        for _ in range(self.random.randint(1, 3)):
            templates = VIEWS if self.random.random() < 0.15 else self.expressions
            expression = f"({self.fill_in(self.random.choice(templates), expression)})"
        self.assign(expression)

    def view(self):
        self.assign(self.fill_in(self.random.choice(VIEWS), self.name()))

    def update(self):
        template = self.random.choice(UPDATES)
        operands = {key: self.name() for key in "abc" if f"{{{key}}}" in template}
        if self.random.random() < 0.3:
            operands["a"] = self.fill_in(self.random.choice(VIEWS), operands["a"])
        destination, *sources = (eval(operand, self.scope) for operand in operands.values())
        if "out=" in template and destination.shape != (sources[0] + sources[1]).shape:
            return  # A resize would expose uninitialized memory through other views.
        if all(_is_well_defined(destination, source) for source in [destination, *sources]):
            self.emit(template.format(n=self.random.choice(NUMBERS), **operands))

    def drop(self):
        """Mostly drops a tensor that fed another, so that its value still matters."""
        words = re.findall(r"\w+", "\n".join(self.lines))
        used = [name for name in self.names if words.count(name) > 1]
        if len(self.names) > 2:
            name = self.random.choice(used if self.random.random() < 0.85 else self.names)
            self.emit(f"del {name}")
            self.names.remove(name)

    def read(self):
        self.emit(f"reads.append({self.name()}.to('cpu', copy=True))")

    def name(self):
        """Favours recent tensors, so that statements form chains."""
        return self.random.choice(self.names[-3:] if self.random.random() < 0.6 else self.names)

    def fill_in(self, template, a):
        dim = self.random.randrange(max(eval(a, self.scope).dim(), 1))
        number = self.random.choice(NUMBERS)
        return template.format(a=a, b=self.name(), c=self.name(), n=number, dim=dim)

    def assign(self, expression):
        if 0 < eval(expression, self.scope).numel() <= MAX_ELEMENTS:
            name = f"t{len(self.lines)}"
            self.emit(f"{name} = {expression}")
            self.names.append(name)

    def emit(self, line):
        exec(line, self.scope)
        self.lines.append(line)
