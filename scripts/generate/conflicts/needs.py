"""What one library needs of another, and whether a release of the other has it."""

import ast
from typing import NamedTuple

from .code import Code, Found, Function

# The methods of the Trainer that every training calls, each with those that call it.
HOOKS = {
    "compute_loss": ("training_step",),
    "training_step": ("_inner_training_loop", "_run_epoch"),
    "get_batch_samples": ("_inner_training_loop", "_run_epoch"),
    "_maybe_log_save_evaluate": ("_inner_training_loop", "_run_epoch"),
    "log": ("_maybe_log_save_evaluate",),
    "_save_checkpoint": ("_maybe_log_save_evaluate",),
    "_get_train_sampler": ("get_train_dataloader",),
}
# The kinds of need that the other package's source settles.
LOOKED_UP = ("name", "keyword", "override")


class Need(NamedTuple):
    """Something that a library takes from `package`.

    | `kind` | `name` | `detail` |
    |---|---|---|
    | `name` | What it imports or reads | |
    | `keyword` | What it calls | The keyword that it passes |
    | `override` | A method of the Trainer | The parameters of its own version |
    | `guard` | The requirement, if it spells one | The line of its `raise` |
    | `load` | Nothing: it only imports the package | |
    """

    kind: str
    package: str
    name: str = ""
    detail: str = ""


def is_lacking(need: Need, code: Code) -> bool | None:
    """Whether the release surely fails the need. None if that cannot be told."""
    found = code.find(need.name)
    if need.kind == "name":
        return found is None
    if found is None:
        return None
    if need.kind == "override":
        return _breaks_override(need, code)
    return _refuses_keyword(found, need.detail, code)


def _refuses_keyword(found: Found, keyword: str, code: Code) -> bool | None:
    node = found.node
    if isinstance(node, ast.ClassDef):
        if not any("dataclass" in ast.unparse(each) for each in node.decorator_list):
            made = code.attribute(found, "__init__")
            return _refuses_keyword(made, keyword, code) if made else None
        own = code.attribute(found, "__init__")
        return None if own and own.node else code.attribute(found, keyword) is None
    if not isinstance(node, Function):
        return None
    # A decorator may take a keyword off before the call, as those for renamed arguments do.
    decorators = " ".join(map(ast.unparse, node.decorator_list))
    if keyword in decorators or ("validate_hf_hub_args" in decorators and keyword in _HUB_DROPS):
        return None
    return not node.args.kwarg and keyword not in {each.arg for each in node.args.args + node.args.kwonlyargs}


_HUB_DROPS = ("use_auth_token", "proxies", "resume_download", "force_filename", "local_dir_use_symlinks")


def _breaks_override(need: Need, code: Code) -> bool | None:
    """Whether the Trainer only ever calls a method in ways that a subclass's own version cannot take."""
    owner, _, hook = need.name.rpartition(".")
    parameters, verdicts = need.detail.split(), []
    for caller in HOOKS[hook]:
        found = code.find(f"{owner}.{caller}")
        for node in ast.walk(found.node) if found and found.node else []:
            if isinstance(node, ast.Call) and ast.unparse(node.func) == f"self.{hook}":
                keywords = {each.arg for each in node.keywords if each.arg}
                verdicts.append(len(node.args) > len(parameters) or not keywords <= set(parameters))
            elif isinstance(node, ast.keyword) and ast.unparse(node) == f"sampler_fn=self.{hook}":
                # The method is handed on, and then called with the data set.
                verdicts.append(not parameters)
    return all(verdicts) if verdicts else None
