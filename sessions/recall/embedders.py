"""Models that turn texts into vectors, for matching by meaning."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from sessions.errors import EmbedderError, InvalidArgument
from sessions.limits import MAX_NAME_CHARS, check_text
from sessions.threads import result_of

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 256  # of one text; most small models were trained on no more
_BATCH = 8  # texts of like length; larger batches are no quicker on a CPU


class Embedder(Protocol):
    """Vectors are stored under `name`, so it must change whenever the model does."""

    @property
    def name(self) -> str: ...

    def embed(self, texts: list[str], /) -> Any:
        """One vector for each text, or an awaitable of them."""


def check_embedder(given: Any) -> Embedder | None:
    if given is None:
        return None
    name = getattr(given, "name", None)
    if isinstance(name, str) and name and callable(getattr(given, "embed", None)):
        check_text("An embedder's name", name, MAX_NAME_CHARS)
        embedder: Embedder = given
        return embedder
    raise InvalidArgument(
        "embedder must be an object with a name and an embed(texts) method, such as "
        f"LocalEmbedder(), not {type(given).__name__}."
    )


class OpenAIEmbedder:
    """Asks any server with OpenAI's embeddings API, through an `AsyncOpenAI` or `OpenAI` client."""

    def __init__(self, client: Any, model: str) -> None:
        if not callable(getattr(getattr(client, "embeddings", None), "create", None)):
            raise InvalidArgument(
                f"client must be an AsyncOpenAI or an OpenAI, not {type(client).__name__}."
            )
        if not (isinstance(model, str) and model):
            raise InvalidArgument('model must be a name, such as "text-embedding-3-small".')
        self._client, self.name = client, model

    def __repr__(self) -> str:
        return f"OpenAIEmbedder({self.name!r})"

    async def embed(self, texts: list[str]) -> list[list[float]]:
        # The SDK asks for base64 unless told otherwise, and some other servers refuse that.
        request = {"model": self.name, "input": list(texts), "encoding_format": "float"}
        answer = await result_of(partial(self._client.embeddings.create, **request))
        return [each.embedding for each in sorted(answer.data, key=lambda each: each.index or 0)]


class LocalEmbedder:
    """Runs a sentence-embedding model on the CPU, from the Hugging Face hub or from a folder.

    The model needs a `tokenizer.json` and an `onnx/model.onnx`. It is loaded here, and downloaded
    the first time.

    The default model is under the Apache licence, needs no prefix on its texts, and knows only
    English. `EmbedderError` is raised if a model can't be loaded.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        try:
            from onnxruntime import InferenceSession, SessionOptions
            from tokenizers import Tokenizer
        except ImportError as error:
            raise EmbedderError(
                f'LocalEmbedder needs {error.name}. Install llm-sessions with its "local" extra.'
            ) from error
        self.name = os.fspath(model)
        options = SessionOptions()
        # Idle threads would otherwise spin, and take the application's CPU.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer, network, pooling = _files_of(self.name)
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._network = InferenceSession(network, options, ["CPUExecutionProvider"])
            settings = json.loads(pooling.read_bytes()) if pooling.exists() else {}
        except Exception as error:
            raise EmbedderError(
                f"The model {self.name!r} could not be loaded ({type(error).__name__}). Check its "
                "name, that it has a tokenizer.json and an onnx/model.onnx, and that the Hugging "
                "Face hub can be reached. Offline, pass the path of a folder with those files."
            ) from error
        self._takes_first_token = bool(settings.get("pooling_mode_cls_token"))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.name!r})"

    def embed(self, texts: list[str]) -> list[list[float]]:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors: dict[int, list[float]] = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            vectors.update(zip(batch, self._run([tokens[at] for at in batch]), strict=True))
        return [vectors[at] for at in range(len(texts))]

    def _run(self, tokens: list[list[int]]) -> list[list[float]]:
        import numpy as np

        lengths = np.array([len(each) for each in tokens])[:, None]
        mask = np.arange(lengths.max()) < lengths
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        inputs = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        wanted = {each.name: inputs[each.name] for each in self._network.get_inputs()}
        states = self._network.run(None, wanted)[0]
        pooled = states[:, 0] if self._takes_first_token else (states * mask[..., None]).sum(axis=1)
        vectors: list[list[float]] = (pooled / np.linalg.norm(pooled, axis=1)[:, None]).tolist()
        return vectors


def _files_of(model: str) -> tuple[Path, Path, Path]:
    """The tokenizer, the network, and the settings of its pooling, which may be missing."""
    from huggingface_hub import snapshot_download

    names = "tokenizer.json", "onnx/model.onnx", "1_Pooling/config.json"
    folder = Path(model)
    if not folder.is_dir():
        folder = Path(snapshot_download(model, allow_patterns=list(names)))
    return folder / names[0], folder / names[1], folder / names[2]
