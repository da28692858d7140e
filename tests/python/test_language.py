"""Random programs of the whole language against NumPy, which runs the very same text."""

import os
import random

import numpy
import numpy_language
import pytest

import hipkiln

SEEDS = range(int(os.environ.get("HIPKILN_TEST_PROGRAMS", "600")))


def windows(x, sizes, axes, strides, dilations):
    for size, axis, stride, dilation in zip(sizes, axes, strides, dilations, strict=True):
        x = numpy.lib.stride_tricks.sliding_window_view(x, (size - 1) * dilation + 1, axis)[..., ::dilation]
        x = x[(slice(None),) * axis + (slice(None, None, stride),)]
    return x


def pad(x, widths, mode, value=None):
    constant = {} if value is None else {"constant_values": value}
    return numpy.pad(x, [[0, 0]] * (x.ndim - len(widths)) + widths, mode, **constant)


def reduction(function):
    return lambda x, axes, keepdims: function(x, axis=tuple(axes), keepdims=keepdims)


def winner(x, axes, keepdims):
    axes = sorted(axes)
    kept = [extent for axis, extent in enumerate(x.shape) if axis not in axes]
    places = numpy.moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, -1).argmax(-1)
    return numpy.expand_dims(places, axes) if keepdims else places


NUMPY = {
    **numpy_language.FUNCTIONS,
    **{
        name: getattr(numpy, name)
        for name in "abs arange clip floor fmod maximum minimum reshape roll sign size where".split()
    },
    **{name: reduction(getattr(numpy, name)) for name in ["sum", "min", "max"]},
    "any": lambda x, axes, keepdims: reduction(numpy.any)(x, axes, keepdims),
    "argmax": winner,
    "broadcast": numpy.broadcast_to,
    "cast": lambda x, dtype: x.astype({"u8": "u1", "i32": "i4"}[dtype]).astype("i8"),
    "concat": numpy.concatenate,
    "flip": lambda x, axes: numpy.flip(x, axes),
    "pad": pad,
    "permute": numpy.transpose,
    "windows": windows,
}


class Program:
    """Its values are small whole numbers, so that every device must give exactly NumPy's."""

    def __init__(self, seed, scale):
        self.dice = random.Random(seed)
        self.scale = scale
        self.is_float = self.dice.random() < 0.4
        self.values = {}
        self.indices = {}
        self.inputs = {}
        self.lines = []
        self.new_input(self.shape())
        for _ in range(self.dice.choice([1, 2, 3, 4, 6, 9, 14])):
            self.add_statement()
        self.updated = self.add_update() if self.dice.random() < 0.25 else None

    def shape(self):
        shape = [self.dice.choice([1, 2, 3, 4, 5, 6, 8]) for _ in range(self.dice.randint(1, 4))]
        shape[self.dice.randrange(len(shape))] *= self.scale
        return shape

    def new_input(self, shape, index_range=None):
        """Returns its name. It is permuted, strided or reversed in memory."""
        order = (
            self.dice.sample(range(len(shape)), len(shape)) if self.dice.random() < 0.4 else range(len(shape))
        )
        steps = [self.dice.choice([1, 1, 1, 1, 2, -1]) for _ in shape]
        dtypes = ["f4", "f4", "f2", "f8"] if self.is_float else ["i1", "u1", "i2", "i4", "i8"]
        if index_range:
            dtypes = [own for own in ["i1", "u1", "i2", "u2", "i4", "u4", "i8"] if holds(own, *index_range)]
        numbers = numpy.random.default_rng(self.dice.getrandbits(32))
        whole = numbers.integers(*index_range or (0, 10), [shape[d] * abs(steps[d]) for d in order])
        whole = numpy.asarray(whole, self.dice.choice(dtypes))
        view = whole.transpose(numpy.argsort(list(order)))[
            (*(slice(None, None, step) for step in steps), ...)
        ]
        name = f"x{len(self.inputs)}"
        self.inputs[name] = view
        if index_range:
            self.indices[name] = view.astype("i8")
        else:
            self.values[name] = view.astype("f8" if self.is_float else "i8")
        return name

    def operand(self):
        names = list(self.values)
        return names[-1] if self.dice.random() < 0.6 else self.dice.choice(names)

    def partner(self, shape):
        """A value that broadcasts to the shape."""
        fits = [name for name, x in self.values.items() if broadcasts(x.shape, shape)]
        if fits and self.dice.random() < 0.7:
            return self.dice.choice(fits)
        return self.new_input(
            [self.dice.choice([extent, extent, 1]) for extent in shape][self.dice.randint(0, 1) :] or [1]
        )

    def axes(self, shape):
        return self.dice.sample(range(len(shape)), self.dice.randint(1, min(len(shape), 2)))

    def add_statement(self):
        name = self.operand()
        shape = self.values[name].shape
        kinds = [self.combined, self.reshaped, self.spread]
        if shape:
            kinds += [
                self.combined,
                self.subscripted,
                self.permuted,
                self.joined,
                self.padded,
                self.slid,
                self.reduced,
                self.reduced,
            ]
            kinds += [self.taken, self.taken, self.put, self.put, self.scanned, self.ordered, self.drawn]
        self.assign(f"t{len(self.lines)}", self.dice.choice(kinds)(name, shape))

    def assign(self, target, text):
        with numpy.errstate(all="ignore"):
            value = numpy.asarray(eval(text, NUMPY | self.values | self.indices))
        is_fit = 0 < value.size <= 4000 * self.scale and value.ndim <= 7 and abs(value).max() < 2**22
        if is_fit:
            self.lines.append(f"{target} = {text}")
            self.values[target] = value.astype("f8" if self.is_float else "i8")
        return is_fit

    def add_update(self):
        """Updates the first input in place, and then reads it again. Returns its name."""
        name, shape = "x0", self.values["x0"].shape
        if not self.assign(name, self.dice.choice([self.put, self.put, self.scanned])(name, shape)):
            return None
        self.add_statement()
        return name

    def combined(self, name, shape):
        forms = [
            "{} + {}",
            "{} - {}",
            "{} * {}",
            "maximum({}, {})",
            "where({0} > {1}, {0}, -{1})",
            "clip({}, 1, abs({}) + 1)",
            "sign({} - {})",
        ]
        forms += ["{} // (abs({}) + 1)", "{} % -(abs({}) + 2)", "fmod({}, abs({}) + 3)"]
        if not self.is_float:
            forms += [
                "{} & {}",
                "{} | ~{}",
                "{} ^ {}",
                "{} << ({} & 3)",
                "{} >> ({} & 7)",
                "cast({} * 37 - {}, 'u8')",
                "{} // {}",
            ]
        if shape:
            forms += ["{0} + arange(size({0}, -1))"]
        return self.dice.choice(forms).format(name, self.partner(shape))

    def subscripted(self, name, shape):
        def entry(extent):
            bound = lambda: self.dice.choice(["", "", self.dice.randint(-extent - 1, extent + 1)])  # noqa: E731
            step = self.dice.choice(["", "", 2, 3, -1, -2])
            return self.dice.choice(
                [":", f"{bound()}:{bound()}:{step}", f"::{step}", str(self.dice.randrange(-extent, extent))]
            )

        entries = [entry(extent) for extent in shape]
        cut = self.dice.randint(0, len(shape))
        entries[cut : self.dice.randint(cut, len(shape))] = self.dice.choice([["..."], ["...", "None"]])
        return f"{name}[{', '.join(entries)}]"

    def reshaped(self, name, shape):
        left, extents = int(numpy.prod(shape)), []
        for _ in range(self.dice.randint(0, 3)):
            extents.append(self.dice.choice([n for n in range(1, 17) if left % n == 0]))
            left //= extents[-1]
        extents.insert(self.dice.randint(0, len(extents)), self.dice.choice([left, -1]))
        return f"reshape({name}, {extents})"

    def spread(self, name, shape):
        wider = [n if n > 1 else self.dice.randint(1, 3) for n in (1, *shape)]
        return f"broadcast({name}, {wider})"

    def permuted(self, name, shape):
        return self.dice.choice(
            [
                f"permute({name}, {self.dice.sample(range(len(shape)), len(shape))})",
                f"flip({name}, axes={self.axes(shape)})",
                f"roll({name}, {self.dice.randint(-9, 9)}, axis={self.axes(shape)[0]})",
            ]
        )

    def joined(self, name, shape):
        axis = self.axes(shape)[0]
        others = lambda own: own[:axis] + own[axis + 1 :]  # noqa: E731
        fits = [
            key for key, x in self.values.items() if x.ndim == len(shape) and others(x.shape) == others(shape)
        ]
        if self.dice.random() < 0.5:
            fits.append(self.new_input([*shape[:axis], self.dice.randint(1, 5), *shape[axis + 1 :]]))
        parts = [name, *self.dice.choices(fits, k=self.dice.choice([1, 1, 2, 3, 6]))]
        return f"concat([{', '.join(parts)}], axis={axis})"

    def padded(self, name, shape):
        widths = [[self.dice.choice([0, 1, 1, 2, 7]) for _ in range(2)] for _ in self.axes(shape)]
        mode = self.dice.choice(["'constant', value=3", "'edge'", "'reflect'", "'wrap'"])
        return f"pad({name}, {widths}, mode={mode})"

    def slid(self, name, shape):
        axes = self.axes(shape)
        dilations = [self.dice.randint(1, 2) for _ in axes]
        sizes = [
            self.dice.randint(1, min(3, (shape[axis] - 1) // step + 1))
            for axis, step in zip(axes, dilations, strict=True)
        ]
        strides = [self.dice.randint(1, 3) for _ in axes]
        return f"windows({name}, {sizes}, axes={axes}, strides={strides}, dilations={dilations})"

    def reduced(self, name, shape):
        function = self.dice.choice(["sum", "sum", "max", "min", "argmax", "any"])
        keeps = self.dice.random() < 0.6
        text = f"{function}({name}, axes={self.axes(shape)}, keepdims={keeps})"
        return f"{name} - {text}" if keeps and self.dice.random() < 0.5 else f"{text} + 0"

    def index(self, shape, length, may_stray):
        """Indices that broadcast to the shape: a tensor, or computed from a value."""
        low, high = self.dice.choice([(0, length), (-length, length), (0, min(length, 2))])
        if may_stray:
            low, high = low - self.dice.choice([0, 2, 2**33]), high + 2
        fits = [
            name for name, x in self.values.items() if x.ndim == len(shape) and broadcasts(x.shape, shape)
        ]
        if fits and self.dice.random() < 0.5:
            return f"cast({self.dice.choice(fits)}, 'i32') % {high - low} + {low}"
        return self.new_input(shape, (low, high))

    def places(self, shape, may_stray):
        """The suffix of a `take` or `put`, its indices and its axis."""
        axis = self.axes(shape)[0]
        count = self.dice.choice([1, 2, 3, 7, shape[axis], 2 * shape[axis] + 1])
        if self.dice.random() < 0.5:
            suffix, of_index = "", self.dice.choice([[], [count], [count], [2, count], [count, 1]])
        else:
            suffix, of_index = "_along", [self.dice.choice([extent, extent, 1]) for extent in shape]
            of_index[axis] = count
        return suffix, self.index(of_index, shape[axis], may_stray), axis - self.dice.choice([0, len(shape)])

    def taken(self, name, shape):
        fill = self.dice.choice(["", "", ", fill=-3"])
        suffix, index, axis = self.places(shape, bool(fill))
        return f"take{suffix}({name}, {index}, axis={axis}{fill})"

    def put(self, name, shape):
        drop = self.dice.random() < 0.3
        suffix, index, axis = self.places(shape, drop)
        taken = f"take{suffix}({name}, {index}, axis={axis}, fill=1)"
        of_places = numpy.shape(eval(taken, NUMPY | self.values | self.indices))
        value = self.dice.choice(["5", f"{taken} + 1", *[self.partner(of_places) if of_places else "2"] * 3])
        fn = self.dice.choice(["set", "set", "add", "add", "max", "min"])
        return f"put{suffix}({name}, {index}, {value}, axis={axis}, fn='{fn}', drop={drop})"

    def scanned(self, name, shape):
        forms = ["cumsum({}", "cumsum({} > 3", "cummax({}", "cummin({}", "cumprod(where({} > 3, -1, 1)"]
        return f"{self.dice.choice(forms).format(name)}, axis={self.axes(shape)[0]})"

    def ordered(self, name, shape):
        axis, prefix = self.axes(shape)[0], self.dice.choice(["", "arg"])
        if self.dice.random() < 0.5:
            return f"{prefix}sort({name}, axis={axis}, descending={self.dice.random() < 0.5})"
        k = self.dice.choice([min(2, shape[axis]), self.dice.randint(1, shape[axis])])
        return f"{prefix}topk({name}, {k}, axis={axis})"

    def drawn(self, name, shape):
        seed = self.dice.choice([7, -(2**40), self.new_input([1], (-(2**63), 2**63))])
        own = [self.dice.choice([extent, extent, 1]) for extent in shape]
        numbers = f"uniform({own}, {seed}, stream={self.dice.choice([0, 3, 2**35])})"
        return f"{name} + floor({numbers} * 8)" if self.is_float else f"{name} * ({numbers} >= 0.25)"


def holds(dtype, low, end):
    return numpy.iinfo(dtype).min <= low and end - 1 <= numpy.iinfo(dtype).max


def broadcasts(shape, to):
    return len(shape) <= len(to) and all(a in (1, b) for a, b in zip(shape[::-1], to[::-1], strict=False))


def stored(values, dtype):
    limits = numpy.iinfo(dtype) if dtype.kind != "f" else None
    with numpy.errstate(over="ignore"):
        return (values.clip(limits.min, limits.max) if limits else values).astype(dtype)


def check(seed, scale=1):
    program = Program(seed, scale)
    if not program.lines:
        return
    text = "\n".join(program.lines)
    names = [line.split()[0] for line in program.lines]
    names = [name for name in names if name != program.updated]
    wanted = [name for name in names[:-1] if program.dice.random() < 0.3] + names[-1:]
    dtype = "f4" if program.is_float else "i8"
    outputs = {
        name: numpy.empty(program.values[name].shape, dtype, program.dice.choice("CCF")) for name in wanted
    }
    words = text.translate(str.maketrans("()[],-~\n", " " * 8)).split()
    hipkiln.fused(text, **{name: x for name, x in program.inputs.items() if name in words}, **outputs)
    for name, got in outputs.items():
        assert numpy.array_equal(got, program.values[name]), f"seed {seed}, {name} of\n{text}"
    if name := program.updated:
        got = program.inputs[name]
        assert numpy.array_equal(got, stored(program.values[name], got.dtype)), f"seed {seed}:\n{text}"


@pytest.fixture
def on_device():
    yield hipkiln.set_host_device
    hipkiln.set_host_device(os.environ.get("HIPKILN_TEST_HOST_DEVICE", "cpu"))


def test_the_interpreter_agrees_with_numpy(on_device):
    on_device("reference")
    for seed in SEEDS:
        check(seed)


@pytest.mark.parametrize(
    ("device", "scale"), [("cpu", 1), ("cpu", 300), ("sim:gfx942", 1), ("sim:sm_90", 40)]
)
def test_kernels_agree_with_numpy(on_device, device, scale):
    on_device(device)
    for seed in SEEDS[::20]:
        check(seed + scale, scale)
