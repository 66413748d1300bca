import cv2
import numpy as np
import pytest

from uod_plugin.restore import Restoration
from uod_plugin.restore.wiener import taps, wiener


def by_fft(image, gain_of_rho):
    padded = np.pad(image, ((40, 40), (40, 40), (0, 0)), "reflect")
    rho = np.hypot(np.fft.fftfreq(padded.shape[0])[:, None], np.fft.fftfreq(padded.shape[1]))
    filtered = np.fft.ifft2(np.fft.fft2(padded, axes=(0, 1)) * gain_of_rho(rho)[..., None], axes=(0, 1))
    return filtered.real[40:-40, 40:-40].clip(0, 255)


def blur(rho, k):
    return np.exp(-k * rho ** (5 / 3))


@pytest.mark.parametrize("k, r", [(6, 0.08), (0.5, 0.01), (8, 0.01), (8, 1), (19, 0.08)])
def test_the_kernel_is_within_half_a_grey_level_of_the_fft_on_real_images(shared, k, r):
    errors = []
    for folder in ("deepfish", "aquarium", "euvp"):
        image = cv2.imread(str(min((shared / folder).rglob("*.jpg"))))
        scale = 416 / max(image.shape)
        image = cv2.resize(image, None, fx=scale, fy=scale)[:176, :176]
        exact = by_fft(image, lambda rho: (1 + r) * blur(rho, k) / (blur(rho, k) ** 2 + r))
        errors.append(np.abs(wiener(image, k, r) - exact).mean())
    assert np.mean(errors) < 0.5


@pytest.mark.parametrize("k", [2, 4, 6])
def test_a_blur_of_known_k_is_undone_best_by_that_k(scene, k):
    sharp = scene()
    blurred = np.rint(by_fft(sharp, lambda rho: blur(rho, k))).astype(np.uint8)
    psnr = {guess: cv2.PSNR(wiener(blurred, guess, 0.01), sharp) for guess in (k - 1.5, k, k + 1.5)}
    assert max(psnr, key=psnr.get) == k
    assert psnr[k] > cv2.PSNR(blurred, sharp) + 5


@pytest.mark.parametrize("shape", [(1, 1), (2, 30), (7, 5), (9, 9), (20, 13)])
def test_a_neighbour_beyond_the_edge_counts_as_the_centre_pixel(scene, shape):
    image = scene(*shape)
    down, across = taps(6, 0.08)
    around = np.pad(image.astype(float), ((4, 4), (4, 4), (0, 0)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(around, (9, 9), axis=(0, 1))
    expected = image + np.nansum((windows - image[..., None, None]) * (down.T @ across), axis=(3, 4))
    assert np.abs(wiener(image, 6, 0.08) - expected.clip(0, 255)).max() < 0.51


@pytest.mark.parametrize("how", ["at_size", "full_size"])
def test_a_large_picture_restored_and_shrunk_is_like_the_small_one_restored(scene, how):
    def shrunk(image):
        return cv2.resize(image, (128, 96), interpolation=cv2.INTER_AREA)

    large, restoration = cv2.resize(scene(), (384, 288), interpolation=cv2.INTER_CUBIC), Restoration(size=128)
    restored = restoration.at_size(384)(large) if how == "at_size" else restoration.full_size(large)
    expected = restoration(shrunk(large))
    assert cv2.absdiff(shrunk(restored), expected).mean() < cv2.absdiff(shrunk(restoration(large)), expected).mean() / 2


def test_full_size_keeps_detail_that_is_finer_than_the_network_sees():
    stripes = np.tile(np.uint8([120, 130])[None, :, None], (256, 256, 3))
    assert np.ptp(Restoration(size=64).full_size(stripes)[128, 200:210]) >= 10
