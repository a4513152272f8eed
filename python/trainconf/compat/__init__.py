"""Drop-in replacements for five widely copied config modules: change the import and keep the results.

The submodules are `launcher`, `compvis`, `beam`, `foundry` and `disco`. Importing them imports no torch.
"""
