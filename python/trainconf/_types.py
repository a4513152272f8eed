"""Type names that several modules share."""

import os
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
ConfigLike: TypeAlias = Mapping[Any, Any] | PathLike
Versions: TypeAlias = PathLike | Mapping[str, str]
Host: TypeAlias = Literal["deepspeed", "transformers", "accelerate"]
Format: TypeAlias = Literal["json", "yaml"]
