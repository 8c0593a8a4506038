"""From a camera's NV12 frame to a network's input in one kernel.

It converts the colours, resizes, normalises and puts the channels first. Only the pixels that the
resize samples are ever converted. With OpenCV installed, it is timed beside the same steps there.
"""

import importlib.util
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import kiln

HEIGHT, WIDTH = 1080, 1920
SIZE = 224
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


def colours_at(frame: Any, row: Any, column: Any) -> list[Any]:
    """Red, green and blue, by BT.601. Four pixels share each pair of chroma bytes."""
    chroma = frame[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2)
    y = 1.164 * (frame[row, column] - 16.0)
    u, v = (chroma[row >> 1, column >> 1, which] - 128.0 for which in (0, 1))
    return [c.clip(0, 255) for c in (y + 1.596 * v, y - 0.813 * v - 0.391 * u, y + 2.018 * u)]


def samples(length: int, arange: Callable[[int], Any]) -> tuple[Any, Any]:
    """The pixel before each sample, and how far the sample lies beyond it."""
    position = (arange(SIZE) + 0.5) * (length / SIZE) - 0.5
    pixel = position.astype(np.int32)
    return pixel, position - pixel


def network_input(frame: Any, arange: Callable[[int], Any] = kiln.arange) -> Any:
    row, down = (each[:, None] for each in samples(HEIGHT, arange))
    column, across = samples(WIDTH, arange)
    corners = [colours_at(frame, row + i, column + j) for i in (0, 1) for j in (0, 1)]
    planes = []
    for a, b, c, d, mean, deviation in zip(*corners, MEAN, DEVIATION, strict=True):
        top, bottom = a + (b - a) * across, c + (d - c) * across
        planes.append((top + (bottom - top) * down - mean) * (1 / deviation))
    return np.stack(planes)


def in_opencv(frame: Any) -> Callable[[], Any]:
    import cv2

    cv2.setNumThreads(1)
    rgb, small = np.empty((HEIGHT, WIDTH, 3), np.uint8), np.empty((SIZE, SIZE, 3), np.uint8)
    normalising = cv2.dnn.Image2BlobParams(tuple(1 / d for d in DEVIATION), (SIZE, SIZE), MEAN)

    def steps() -> Any:
        cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, rgb)
        cv2.resize(rgb, (SIZE, SIZE), small)
        return cv2.dnn.blobFromImageWithParams(small, normalising)[0]

    return steps


def microseconds(call: Callable[[], Any]) -> float:
    return min(timeit.repeat(call, number=5, repeat=20)) / 5 * 1e6


def main() -> None:
    frame = np.random.default_rng(0).integers(16, 236, (HEIGHT * 3 // 2, WIDTH), np.uint8)
    kernel = kiln.jit(network_input, threads=1)
    result = kernel(frame)
    np.testing.assert_allclose(result, network_input(frame, np.arange), atol=2e-3)
    print(f"A {WIDTH} x {HEIGHT} frame became {result.shape}, as it does in NumPy.")
    print(f"kiln    {microseconds(lambda: kernel(frame)):7.0f} us on one thread")
    if importlib.util.find_spec("cv2") is not None:
        steps = in_opencv(frame)
        np.testing.assert_allclose(result, steps(), atol=0.03)  # It rounds to bytes twice.
        print(f"OpenCV  {microseconds(steps):7.0f} us")


if __name__ == "__main__":
    main()
