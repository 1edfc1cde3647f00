"""Pictures of the built-in tasks."""

import numpy as np

DARK, ORANGE = (50, 50, 60), (230, 130, 50)


def rods(shape: tuple[int, int], *drawn: tuple[complex, complex, float, tuple[int, int, int]]) -> np.ndarray:
    """Rods on white, each as its ends x + iy, its radius and its colour. The middle is 0, and the top is i."""
    rows, columns = np.indices(shape)
    points = ((columns - shape[1] / 2) + 1j * (shape[0] / 2 - rows)) / (shape[0] / 2)
    picture = np.full((*shape, 3), 255, np.uint8)
    for start, end, radius, colour in drawn:
        along = np.clip(((points - start) / (end - start)).real, 0, 1)
        picture[np.abs(points - start - along * (end - start)) < radius] = colour
    return picture
