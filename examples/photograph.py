"""Saves NASA's public-domain portrait of Eileen Collins, which scikit-image ships."""

import sys
from pathlib import Path

from PIL import Image
from skimage import data

if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(data.astronaut()).save(path)
