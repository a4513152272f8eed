import pytest

DISTILGPT2 = "distilbert/distilgpt2"


@pytest.fixture(scope="session")
def distilgpt2():
    """The hub id of a small real model whose files are in the local cache."""
    hub = pytest.importorskip("huggingface_hub")
    try:
        for file in ("config.json", "model.safetensors"):
            hub.hf_hub_download(DISTILGPT2, file)
    except Exception as error:
        pytest.skip(f"{DISTILGPT2} cannot be fetched: {error}")
    return DISTILGPT2
