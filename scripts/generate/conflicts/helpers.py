"""The libraries' own ways to ask for another's release, and the names under which they hold settings."""

import re

from .logic import FALSE, TRUE, Test, at, every_release, release_test, setting_test
from .packages import BY_MODULE, PACKAGES
from .values import Constant, Given, Value, VersionOf

# The variables and attributes that stand for a setting or a fact of the launch, whatever is assigned to them.
ROLES = {
    **dict.fromkeys(("args", "training_args", "model_args", "data_args", "finetuning_args"), Given()),
    **dict.fromkeys(("deepspeed_plugin", "deepspeed_plugins", "is_deepspeed_enabled"), Given("deepspeed")),
    **dict.fromkeys(("fsdp_plugin", "is_fsdp_enabled"), Given("fsdp")),
    "is_fsdp2": Given("fsdp2"),
    "peft_config": Given("lora"),
    "distributed_type": Given("distributed_type"),
    "fsdp_version": Given("fsdp_version"),
}
# Launches are taken to run on NVIDIA's or AMD's GPUs, or on the CPU.
_OTHER_HARDWARE = re.compile(
    r"is_(torch_)?(tpu|xla|npu|mlu|xpu|hpu|musa|sdaa|mps|neuron|neuroncore|sagemaker)_\w+"
)
_ALIASES = {"bnb": "bitsandbytes"}


def package_named(name: object) -> str | None:
    """The package that a library means by a name, if it is one of those covered."""
    name = _ALIASES.get(str(name), str(name))
    return name if name in PACKAGES else BY_MODULE.get(name)


def known_call(function: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    """The result of a function that deals in versions, going by its name."""
    given = [each.value if isinstance(each, Constant) else None for each in [*arguments, *keywords.values()]]
    if function in ("parse", "Version") and len(arguments) == 1:
        return arguments[0] if isinstance(arguments[0], VersionOf | Constant) else None
    if function in ("version", "_get_package_version") and given and (package := package_named(given[0])):
        return VersionOf(package)
    if _OTHER_HARDWARE.fullmatch(function):
        return FALSE
    if function == "is_env_enabled" and given[:1] == ["DISABLE_VERSION_CHECK"]:
        return setting_test("$DISABLE_VERSION_CHECK")
    if function == "compare_versions" and len(given) == 3 and (package := package_named(given[0])):
        return release_test(package, f"{given[1]}{given[2]}")
    if function == "is_torch_version" and len(given) == 2:
        return release_test("torch", f"{given[0]}{given[1]}")
    if function == "required_torch_version" and "max_version" not in keywords and len(given) == 1:
        return release_test("torch", f">={given[0]}")
    at_least = re.fullmatch(r"is_(\w+?)_(?:greater_or_equal|version_greater_than)", function)
    if at_least and given and (package := package_named(at_least[1])):
        return release_test(package, f">={given[0]}")
    available = re.fullmatch(r"is_(\w+)_available", function)
    if available and (package := package_named(available[1])):
        if given[:1] in ([], [None]) and all(isinstance(each, Constant) for each in arguments[:1]):
            return TRUE if package == "torch" else Test(at(package, every_release(package)))
        return release_test(package, f">={given[0]}")
    return None
