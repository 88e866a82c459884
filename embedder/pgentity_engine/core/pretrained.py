"""Finds the files of a pretrained model that a superuser has allowed."""

from pathlib import Path

from huggingface_hub import model_info, snapshot_download

from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import Error, InputError

# Weights come as safetensors only: the other formats can run code when they are loaded.
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*_Dense/model.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_PATIENCE_SECONDS = 5


def require_allowed(name: str, job: Job) -> None:
    allowed = job.settings["allowed_models"]
    if name not in allowed:
        raise InputError(
            f'pretrained model "{name}" is not allowed',
            f"Allowed: {', '.join(allowed) or 'none'}. "
            "A superuser can add it with pgentity.configure('allowed_models', ...).",
        )


def model_folder(name: str, job: Job) -> Path:
    """`name` is a Hugging Face name, which is downloaded on first use, or a folder on the server."""
    require_allowed(name, job)
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise Error(f'pretrained model folder "{name}" does not exist on the server')
        return Path(name)
    if job.settings["model_folder"] and (supplied := Path(job.settings["model_folder"], name)).is_dir():
        return supplied

    def fetch(local: bool) -> Path:
        return Path(
            snapshot_download(
                name,
                cache_dir=job.downloads,
                allow_patterns=_FILES,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=local,
            )
        )

    try:
        # A cancelled download leaves a folder without its weights.
        if any((folder := fetch(local=True)).glob("*.safetensors")):
            return folder
    except OSError:
        pass
    job.notice(f'downloading pretrained model "{name}"')
    try:
        # A download has no timeout of its own, and a firewall may drop packets without a word.
        model_info(name, timeout=_PATIENCE_SECONDS)
        return fetch(local=False)
    except Exception as error:
        raise Error(
            f'could not download pretrained model "{name}": {(str(error) or repr(error)).splitlines()[0]}',
            f"With no network, copy the model to FOLDER/{name} on the server, "
            "and call pgentity.configure('model_folder', 'FOLDER').",
        ) from error
