"""From pixels to descriptors: a pretrained backbone, GeM pooling, a projection and L2 normalisation."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.utils.data import Dataset
from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig, ImageProcessingMixin

DEFAULT_BACKBONE = "microsoft/resnet-50"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Pictures(Dataset[tuple[Tensor, int]]):
    """Gives an image, as RGB from 0 to 1, with its row number."""

    def __init__(self, paths: Iterable[str], size: Sequence[int]) -> None:
        self.paths = list(paths)
        self.height, self.width = size

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        with Image.open(self.paths[row]) as image:
            resized = ImageOps.exif_transpose(image).convert("RGB").resize((self.width, self.height))
        return torch.from_numpy(np.array(resized)).permute(2, 0, 1) / 255, row


class GeM(nn.Module):
    """The generalised mean of each channel: the average at p = 1, and the maximum as p grows."""

    def __init__(self) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor(3.0))

    def forward(self, maps: Tensor) -> Tensor:
        return maps.clamp(min=1e-6).pow(self.p).mean(dim=(2, 3)).pow(1 / self.p)


class PlaceNetwork(nn.Module):
    """`backbone` is a Hugging Face name or a folder. Without `dimensions`, there is no projection."""

    def __init__(self, backbone: str, dimensions: int | None = None, stage: int = -1) -> None:
        super().__init__()
        # AutoBackbone would do, but it takes a folder's path for a malformed name.
        family = MODEL_FOR_BACKBONE_MAPPING[type(AutoConfig.from_pretrained(backbone))]
        self.backbone = family.from_pretrained(backbone, out_indices=[stage])
        # Kept in the network, so that training and embedding cannot scale the pixels differently.
        scaling, _ = ImageProcessingMixin.get_image_processor_dict(backbone)
        self.mean = nn.Buffer(torch.tensor(scaling["image_mean"]).view(3, 1, 1))
        self.std = nn.Buffer(torch.tensor(scaling["image_std"]).view(3, 1, 1))
        self.pool = GeM()
        self.projection = nn.Linear(self.backbone.channels[0], dimensions) if dimensions else nn.Identity()
        self.to(DEVICE)

    def forward(self, pixels: Tensor) -> Tensor:
        (maps,) = self.backbone((pixels.to(DEVICE) - self.mean) / self.std).feature_maps
        return nn.functional.normalize(self.projection(self.pool(maps)))


def embed(network: nn.Module, batches: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """The caller sets the network's mode."""
    with torch.no_grad():
        return torch.cat([network(pixels).cpu() for pixels, _ in batches])
