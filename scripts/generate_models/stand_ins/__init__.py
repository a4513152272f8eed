"""Code that is read in place of torch's and Transformers', and never run.

It says what an operator, a layer or a GPU kernel allocates and saves. The generator gives these names
their meaning:

- `tape.NAME(...)` is the core's operator of that name. `tape.kernel(output, inputs, saved, scratch)` makes
  `output` the result of one kernel, whose backward pass needs `saved` and `scratch` more bytes to give
  `inputs` their gradients.
- `block` makes a linear layer or an embedding, which `run_own` calls and whose weight `own_weight` gives.
- `needs_package` notes that the estimate holds only with a package installed.
"""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any

tape: Any = None
block: Any = None
run_own: Any = None
own_weight: Any = None
needs_package: Any = None
