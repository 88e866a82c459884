"""A sentence-transformers model as an aggregator."""

from dataclasses import replace

import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn
from transformers.utils import logging

from pgentity_engine.core.device import fast_dtype
from pgentity_engine.core.job import Job
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.embedders.fingerprints import fingerprint
from pgentity_engine.embedders.tuples import Tuples, split_words

#: What is read of a record: its weightiest words, up to this many of the model's tokens.
WORDS, TOKENS = 24, 48
_TUNED_LAYERS = 2


class Sentences(nn.Module):
    def __init__(self, name: str, device: torch.device, job: Job) -> None:
        super().__init__()
        folder = model_folder(name, job)
        self.device = device
        self.fingerprint = fingerprint(sorted(folder.glob("*.safetensors")))
        logging.disable_progress_bar()
        # A checkpoint may be in 16 bits, where Adam's small steps would be rounded away or divide by zero.
        loading = {"use_safetensors": True, "dtype": torch.float32}
        self.model = SentenceTransformer(
            str(folder), device=str(device), local_files_only=True, model_kwargs=loading
        )
        self.model.max_seq_length = min(TOKENS, self.model.max_seq_length or TOKENS)
        # Tuning only the top layers halves the cost of a step, and leaves little to store.
        self.model.requires_grad_(False)
        stacks = (module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        next(stacks, nn.ModuleList([self.model]))[-_TUNED_LAYERS:].requires_grad_(True)

    def tuned_weights(self) -> dict[str, Tensor]:
        """Under the pretrained model's own names for them."""
        fixed = {name for name, weight in self.model.named_parameters() if not weight.requires_grad}
        return {name: weight for name, weight in self.model.state_dict().items() if name not in fixed}

    def read(self, records: list[str]) -> Tuples:
        """The model has its own tokenizer, so words are left as they were written."""
        tuples = Tuples.of(records, lambda value: value.split() if split_words(value) else [])
        return replace(tuples.heaviest(WORDS), device=self.device)

    def forward(self, tuples: Tuples) -> Tensor:
        features = {
            name: feature.to(self.device) if isinstance(feature, Tensor) else feature
            for name, feature in self.model.preprocess(tuples.texts()).items()
        }
        with torch.autocast(self.device.type, torch.bfloat16, fast_dtype(self.device) == torch.bfloat16):
            return self.model(features)["sentence_embedding"].float()
