"""Calls an original function or its drop-in, and describes all that a caller could notice."""

import collections
import contextlib
import copy
import importlib
import inspect
import io
import math
import os
import sys
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from omegaconf import OmegaConf

import trainconf
from support import SHARED

MODULES = {
    "launcher": "get_config_md5 save_temp_config get_train_ds_config get_eval_ds_config "
    "get_accelerate_config",
    "compvis": "get_ds_config all_gather_my",
    "beam": "DeepspeedConfig deepspeed_config_generator deepspeed_dtype_mapper recursive_dict_update "
    "recursive_to_dict",
    "foundry": "pop_config calculate_batch_size_info update_batch_size_info process_init_device log_config",
    "disco": "get_deepspeed_config fp32_to_fp16",
}
HAS_ORIGINALS = (SHARED / "reference").is_dir()


def _functions(package):
    modules = {importlib.import_module(f"{package}.{module}"): names for module, names in MODULES.items()}
    return {name: getattr(module, name) for module, names in modules.items() for name in names.split()}


def drop_ins():
    @contextlib.contextmanager
    def cluster(world_size, gpus=0):
        with (
            mock.patch.dict(os.environ, WORLD_SIZE=str(world_size)),
            mock.patch("torch.cuda.device_count", return_value=gpus),
        ):
            yield

    return SimpleNamespace(**_functions("trainconf.compat"), cluster=cluster)


def originals():
    with (
        mock.patch.object(sys, "path", [str(SHARED), *sys.path]),
        mock.patch("sys.dont_write_bytecode", True),
    ):
        return SimpleNamespace(
            **_functions("reference"), cluster=importlib.import_module("reference").cluster
        )


def interface(side):
    """Each function's parameters with their defaults, and beam's declared hyperparameters."""
    described = {
        name: [
            f"{p.kind.name} {p.name}={p.default!r}" for p in inspect.signature(function).parameters.values()
        ]
        for name, function in vars(side).items()
        if name != "cluster"
    }
    described["parameters"] = [f"{p.name}: {p.type} = {p.default!r}" for p in side.DeepspeedConfig.parameters]
    return described


def observe(side, name, case):
    """The result or the exception's class, the arguments afterwards, warnings, output and files, as text.

    `repr` shows the order of keys and the types of numbers. `ConfigWarning`s are the drop-ins' own.
    """
    watched, output, home = [], io.StringIO(), Path.cwd()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        os.chdir(folder)
        try:
            with contextlib.redirect_stdout(output):
                result = getattr(_Calls(side, watched), name)(copy.deepcopy(case))
        except Exception as error:
            # Output and files are left out: the original leaves an empty file when it refuses a format.
            return ascii({"raises": type(error).__name__, "arguments": _plain(watched)})
        else:
            files = {str(path): path.read_text() for path in sorted(Path().rglob("*")) if path.is_file()}
        finally:
            os.chdir(home)
    kinds = [
        w.category.__name__ for w in caught if w.category not in (trainconf.ConfigWarning, DeprecationWarning)
    ]
    seen = {"arguments": _plain(watched), "warnings": kinds, "output": output.getvalue(), "files": files}
    return ascii({"returns": _plain(result)} | {key: value for key, value in seen.items() if value})


def literal(text):
    """A case from its `ascii()`. `ast.literal_eval` knows neither `nan` nor `inf`."""
    return eval(text, {"__builtins__": {}, "nan": math.nan, "inf": math.inf})


def _plain(value):
    """A plain dict counts as the `DictConfig` that the original needs in its place."""
    if type(value) is list:
        return [_plain(item) for item in value]
    return OmegaConf.to_container(value) if OmegaConf.is_config(value) else value


def _namespace(value):
    return (
        SimpleNamespace(**{k: _namespace(v) for k, v in value.items()}) if isinstance(value, dict) else value
    )


def _batch(spec):
    if isinstance(spec, str):
        return torch.tensor([1, 70000]).to(getattr(torch, spec))
    if not isinstance(spec, tuple):
        return spec
    kind, items = spec[0], [_batch(item) for item in spec[1]]
    if kind == "namedtuple":
        return collections.namedtuple("Row", "a b c"[: 2 * len(items)])(*items)
    container = {"list": list, "tuple": tuple, "dict": dict}.get(kind) or getattr(collections, kind)
    return container(enumerate(items) if kind.lower().endswith("dict") else items)


class _Calls:
    def __init__(self, side, watched):
        self.side, self.watched = side, watched

    def watch(self, argument):
        self.watched.append(argument)
        return argument

    def config(self, kind, content):
        """The originals take no plain dict. They get a `DictConfig`, which must make no difference."""
        interpolates = "${" in repr(content) or "???" in repr(content)
        if kind == "dict" and not interpolates and self.side.pop_config.__module__.startswith("trainconf"):
            return self.watch(content)
        config = OmegaConf.create(content)
        OmegaConf.set_struct(config, kind == "struct")
        return self.watch(config)

    def get_config_md5(self, case):
        return self.side.get_config_md5(case)

    def save_temp_config(self, case):
        return self.side.save_temp_config(self.watch(case[0]), case[1], **case[2])

    def get_train_ds_config(self, case):
        with self.side.cluster(*case[0]):
            return self.side.get_train_ds_config(**case[1])

    def get_eval_ds_config(self, case):
        return self.side.get_eval_ds_config(**case)

    def get_accelerate_config(self, case):
        return self.side.get_accelerate_config(**case)

    def get_ds_config(self, case):
        return self.side.get_ds_config(_namespace(case))

    def DeepspeedConfig(self, case):
        hparams = self.side.DeepspeedConfig(**case[0])
        return vars(hparams), hparams.get(case[1]), hparams.get(case[1], "default")

    def deepspeed_config_generator(self, case):
        as_object, parameters, file = case
        if file is not None:
            parameters["deepspeed_config"] = file[0]
            if file[1] is not None:
                Path(file[0]).write_text(file[1])
        return self.side.deepspeed_config_generator(
            self.side.DeepspeedConfig(**parameters) if as_object else parameters
        )

    def deepspeed_dtype_mapper(self, case):
        return self.side.deepspeed_dtype_mapper(case)

    def recursive_dict_update(self, case):
        base, other = map(self.watch, case)
        return self.side.recursive_dict_update(base, other) is base, [base[k] is other[k] for k in other]

    def recursive_to_dict(self, case):
        def with_subclasses(value):
            is_map = isinstance(value, dict)
            return (
                collections.defaultdict(None, {k: with_subclasses(v) for k, v in value.items()})
                if is_map
                else value
            )

        return self.side.recursive_to_dict(with_subclasses(case))

    def pop_config(self, case):
        kind, content, key, options = case
        value = self.side.pop_config(self.config(kind, content), key, **options)
        return [value, kind != "dict" and OmegaConf.is_config(value)]

    def calculate_batch_size_info(self, case):
        with self.side.cluster(case[0]):
            return self.side.calculate_batch_size_info(*case[1:])

    def update_batch_size_info(self, case):
        config = self.config(case[0], case[2])
        with self.side.cluster(case[1]):
            return self.side.update_batch_size_info(config) is config

    def process_init_device(self, case):
        with self.side.process_init_device(self.config(*case[:2]), self.watch(case[2])):
            layer = torch.nn.BatchNorm1d(1)
        return layer.weight.device.type, layer.running_mean.device.type

    def log_config(self, case):
        return self.side.log_config(self.config(*case))

    def get_deepspeed_config(self, case):
        return self.side.get_deepspeed_config(_namespace(case))

    def fp32_to_fp16(self, case):
        return self.side.fp32_to_fp16(self.watch(_batch(case)))
